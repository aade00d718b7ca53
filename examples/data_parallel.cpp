// Trains a small MLP on one fixed batch, which is split among the ranks. They average their gradients, so any
// number of them takes the same steps.
//
//   frit-data-parallel --devices 4      one process, whose one thread drives four devices
//   mpirun -n 2 frit-data-parallel      two processes with a device each

#include <cmath>
#include <cstdlib>
#include <iostream>

#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <frit/frit.h>
#include <nlohmann/json.hpp>

#include "examples/program.h"

namespace {

using namespace frit;

constexpr std::int64_t batch_size = 240;
constexpr std::int64_t feature_count = 16;
constexpr std::int64_t hidden_count = 64;
constexpr std::int64_t target_count = 4;
constexpr double learning_rate = 0.05;

/// One rank's copy of the model, and its rows of the batch.
class Replica {
 public:
  Replica(const CollectiveGroup& group, Device device) : group_(group) {
    // Every rank draws the same batch.
    Generator random = {.seed = 1};
    const Tensor inputs = normal(random, {batch_size, feature_count});
    const Tensor targets = sin(matmul(inputs, normal(random, {feature_count, target_count}) / 4));
    const std::int64_t rank = group.rank_of(device);
    const auto own_rows = [&](const Tensor& all) {
      return to_device(
          slice(all, 0, batch_size * rank / group.size(), batch_size * (rank + 1) / group.size()), device);
    };
    inputs_ = own_rows(inputs);
    targets_ = own_rows(targets);

    // The first rank's weights are everybody's.
    random.seed += rank;
    const auto weights = [&](std::int64_t rows, std::int64_t columns) {
      return broadcast(group, normal(random, {rows, columns}, DType::f32, device) / std::sqrt(rows), 0);
    };
    parameters_ = {weights(feature_count, hidden_count), zeros({hidden_count}, DType::f32, device),
                   weights(hidden_count, target_count), zeros({target_count}, DType::f32, device)};
  }

  /// Queues a step of gradient descent, and returns the loss of the whole batch before it.
  Tensor step() {
    std::array totals = loss_and_gradients();
    for (Tensor& total : totals) total = all_reduce(group_, total);  // These five share one call.
    for (std::size_t i = 0; i < parameters_.size(); ++i) parameters_[i] -= totals[i + 1] * learning_rate;
    return totals[0];
  }

 private:
  /// This rank's shares of the mean squared error and its gradients.
  std::array<Tensor, 5> loss_and_gradients() const {
    const auto& [first_weights, first_bias, second_weights, second_bias] = parameters_;
    const Tensor hidden = tanh(matmul(inputs_, first_weights) + first_bias);
    const Tensor error = matmul(hidden, second_weights) + second_bias - targets_;
    const Tensor at_output = error * (2.0 / batch_size);
    const Tensor at_hidden = matmul(at_output, transpose(second_weights)) * (1 - (hidden * hidden));
    return {sum(error * error) / batch_size, matmul(transpose(inputs_), at_hidden), sum(at_hidden, 0),
            matmul(transpose(hidden), at_output), sum(at_output, 0)};
  }

  CollectiveGroup group_;
  Tensor inputs_;
  Tensor targets_;
  std::array<Tensor, 4> parameters_;
};

CollectiveGroup make_group(const std::string& backend, int device_count) {
  if (is_mpi_process()) {
    if (device_count != 1) {
      throw InvalidArgument("under mpirun each process has one device: leave out --devices");
    }
    claim_gpu_device_mapping("mpi");
    return CollectiveGroup::over_mpi(Device::parse(backend));
  }
  setenv("FRIT_CPU_DEVICES", std::to_string(device_count).c_str(), /*overwrite=*/0);
  const Device first = Device::parse(backend);
  std::vector<Device> devices;
  for (int i = 0; i < device_count; ++i) devices.push_back({first.type, first.index + i});
  return GlobalFusionClient(first).ensure_collective_init(devices);
}

int run(int argc, char** argv) {
  std::string backend = "cpu";
  int device_count = 1;
  int steps = 200;
  bool json = false;
  CLI::App app("Trains an MLP on several devices or processes", "frit-data-parallel");
  app.option_defaults()->always_capture_default();
  app.add_option("--device", backend, "cpu, cuda, xpu, rocm or gpu");
  app.add_option("--devices", device_count, "How many of them this process drives")->check(CLI::Range(1, 32));
  app.add_option("--steps", steps, "Steps of gradient descent")->check(CLI::Range(1, 1'000'000'000));
  app.add_flag("--json", json, "Print JSON");
  CLI11_PARSE(app, argc, argv);

  const CollectiveGroup group = make_group(backend, device_count);
  std::vector<Replica> replicas;
  for (const Device device : group.devices()) replicas.emplace_back(group, device);
  Tensor first_loss;
  Tensor final_loss;
  for (int step = 0; step < steps; ++step) {
    for (Replica& replica : replicas) final_loss = replica.step();
    if (step == 0) first_loss = final_loss;
  }

  const nlohmann::ordered_json report = {{"ranks", group.size()},
                                         {"first_loss", first_loss.item<float>()},
                                         {"final_loss", final_loss.item<float>()}};
  if (group.rank_of(group.devices().front()) != 0) return 0;
  if (json) {
    std::cout << report.dump() << '\n';
  } else {
    fmt::print("ranks: {}, loss: {:.6f} -> {:.6f}\n", group.size(), first_loss.item<float>(),
               final_loss.item<float>());
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  return frit::program::run("frit-data-parallel", [&] { return run(argc, argv); });
}
