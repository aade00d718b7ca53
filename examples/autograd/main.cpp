// Trains a transformer on each of two devices, by calling one recorded step, and prints the losses.

#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "examples/autograd/transformer.h"
#include "examples/program.h"

namespace {

using autograd::Transformer;
using frit::Tensor;
using Tensors = std::vector<Tensor>;

constexpr int rows = 16;

/// Tokens and their successors. Each row counts from a random start in random steps, so from its second token
/// on the next can be known, but only by looking back.
Tensors make_batch(frit::Generator& generator) {
  const Tensor start = random_integers(generator, {rows, 1}, 0, Transformer::vocabulary);
  const Tensor step = random_integers(generator, {rows, 1}, 1, 5);
  const Tensor tokens = (start + (step * frit::arange(Transformer::length))) % Transformer::vocabulary;
  return {tokens, (tokens + step) % Transformer::vocabulary};
}

nlohmann::ordered_json train(frit::Device device, int steps, bool replays) {
  const frit::DeviceGuard on_device(device);
  frit::Generator generator = {.seed = 1};
  autograd::Adam optimizer(0.005);
  const Transformer model(optimizer, generator);
  frit::RecordedFunction::Body step = [&](const Tensors& batch) {
    const autograd::Variable loss = cross_entropy(model(batch[0]), flatten(batch[1]));
    backward(loss);
    optimizer.step();
    return Tensors{loss.value};
  };
  const Tensor example = frit::empty({rows, Transformer::length}, frit::DType::i64);
  if (replays) step = frit::RecordedFunction({example, example}, step);

  const frit::GlobalFusionClient client;
  const Tensor first_loss = step(make_batch(generator))[0];
  Tensor loss = first_loss;
  const frit::Event start = client.record_event();
  for (int i = 1; i < steps; ++i) loss = step(make_batch(generator))[0];
  const double seconds = client.record_event().seconds_since(start);
  return {{"device", to_string(device)},
          {"first_loss", first_loss.item<float>()},
          {"final_loss", loss.item<float>()},
          {"step_ms", seconds * 1e3 / (steps - 1)}};
}

int run(int argc, char** argv) {
  std::vector<std::string> devices = {"cpu:0", "cpu:1"};
  int steps = 300;
  bool registers = false;
  bool json = false;
  CLI::App app("Trains a small transformer with a small framework", "frit-autograd");
  app.option_defaults()->always_capture_default();
  app.add_option("--device", devices, "cpu, cpu:1, cuda, xpu, rocm or gpu; once for each run");
  app.add_option("--steps", steps, "Steps of Adam")->check(CLI::Range(2, 1'000'000'000));
  app.add_flag("--no-replay", registers, "Register the ops of each step again");
  app.add_flag("--json", json, "Print JSON");
  CLI11_PARSE(app, argc, argv);

  frit::set_cpu_device_count(2);
  nlohmann::ordered_json runs;
  for (const std::string& device : devices)
    runs.push_back(train(frit::Device::parse(device), steps, !registers));
  if (json) {
    fmt::print("{}\n", runs.dump());
    return 0;
  }
  for (const auto& each : runs) {
    fmt::print("{}: loss {:.6f} -> {:.6f}, {:.3f} ms a step\n", each["device"].get<std::string>(),
               each["first_loss"].get<double>(), each["final_loss"].get<double>(),
               each["step_ms"].get<double>());
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  return frit::program::run("frit-autograd", [&] { return run(argc, argv); });
}
