// Trains a small classifier on the device `frit`. But for the calls into `torch_frit`, it is plain LibTorch.

#include <iostream>
#include <numbers>

#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/normalization.h>
#include <torch/optim/adamw.h>
#include <torch_frit/torch_frit.h>

namespace {

struct Batch {
  torch::Tensor points;
  torch::Tensor labels;
};

/// Points on the arms of a spiral, each labelled with its arm.
Batch draw_spiral(std::int64_t count, std::int64_t arms, torch::Device device) {
  const torch::Tensor labels = torch::randint(arms, {count}, torch::dtype(torch::kLong).device(device));
  const torch::Tensor radius = (torch::rand({count}, device) * 0.9) + 0.1;
  const torch::Tensor angle = (labels * (2 * std::numbers::pi / static_cast<double>(arms))) + (radius * 4) +
                              (torch::randn({count}, device) * 0.1);
  return {torch::stack({radius * angle.cos(), radius * angle.sin()}, 1), labels};
}

void train() {
  constexpr std::int64_t arms = 3;
  constexpr std::int64_t width = 64;
  const torch::Device device = torch_frit::device();
  torch::manual_seed(0);
  torch_frit::manual_seed(0);

  namespace nn = torch::nn;
  nn::Sequential model(nn::Linear(2, width), nn::GELU(), nn::Linear(width, width),
                       nn::LayerNorm(nn::LayerNormOptions({width})), nn::GELU(), nn::Linear(width, arms));
  model->to(device);
  torch::optim::AdamW optimizer(model->parameters(), 1e-2);

  for (int step = 0; step <= 200; ++step) {
    const Batch batch = draw_spiral(256, arms, device);
    const torch::Tensor loss = torch::cross_entropy_loss(model->forward(batch.points), batch.labels);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    torch_frit::mark_iteration();
    if (step % 50 == 0) std::cout << "step " << step << ": loss " << loss.item<float>() << '\n';
  }

  const Batch test = draw_spiral(1000, arms, device);
  const torch::Tensor is_right = model->forward(test.points).argmax(1) == test.labels;
  std::cout << "accuracy " << is_right.to(torch::kFloat).mean().item<float>() << '\n';

  const frit::Stats stats = frit::stats(torch_frit::hardware_of(device));
  std::cout << stats.ops << " ops in " << stats.kernels_launched << " kernels, with "
            << torch_frit::fallback_counts().size() << " kinds of fallback\n";
}

}  // namespace

int main() {
  try {
    train();
    if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
  } catch (const std::exception& error) {
    std::cerr << "frit-torch-train: " << error.what() << '\n';
    return 1;
  }
}
