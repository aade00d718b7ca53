#include "bench/collectives.h"

#include <algorithm>
#include <filesystem>

#include <dlfcn.h>
#include <fmt/core.h>
#include <frit/frit.h>
#include <unistd.h>

#include "support/clock.h"

namespace frit::bench {
namespace {

/// `MPI_Allreduce` of floats, in the library that Frit has loaded and initialised.
class BareMpi {
 public:
  void sum(const float* input, float* output, std::int64_t count) const {
    const void* source = input == output ? reinterpret_cast<void*>(1) : input;  // MPI_IN_PLACE
    if (all_reduce_(source, output, static_cast<int>(count), float_, sum_, world_) != 0) {
      throw Error("MPI_Allreduce failed");
    }
  }

  /// Also a barrier.
  float sum(float value) const {
    sum(&value, &value, 1);
    return value;
  }

 private:
  using AllReduce = int(const void*, void*, int, void*, void*, void*);

  void* library_ = dlopen("libmpi.so.40", RTLD_NOW | RTLD_NOLOAD);
  AllReduce* all_reduce_ = reinterpret_cast<AllReduce*>(dlsym(library_, "MPI_Allreduce"));
  void* float_ = dlsym(library_, "ompi_mpi_float");
  void* sum_ = dlsym(library_, "ompi_mpi_op_sum");
  void* world_ = dlsym(library_, "ompi_mpi_comm_world");
};

struct Case {
  const char* name;
  int tensor_count;
  std::int64_t length;
};

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

AllReduceTimes time_case(const Case& shape, const CollectiveGroup& group, const Schedule& schedule) {
  const Device device = group.devices().front();
  const GlobalFusionClient client(device);
  const BareMpi bare;
  Tensors inputs;
  std::vector<const float*> bare_inputs;
  for (int i = 0; i < shape.tensor_count; ++i) {
    inputs.push_back(
        cast(arange(shape.length, DType::i64, device) % 1000 + (group.rank_of(device) * i), DType::f32));
    bare_inputs.push_back(client.resolve_tensor_float(inputs.back()).data<float>());
  }
  // The bare calls get Frit's memory too, so that neither side has the better pages.
  const Tensor bare_outputs = zeros({2, shape.tensor_count, shape.length}, DType::f32, device);
  auto* const separate = client.resolve_tensor_float(bare_outputs).data<float>();
  float* const in_place = separate + (shape.tensor_count * shape.length);

  Tensors outputs;
  const std::array<std::function<void()>, 3> contestants = {
      [&] {
        outputs.clear();
        for (const Tensor& input : inputs) outputs.push_back(all_reduce(group, input));
        client.sync();
      },
      [&] {
        for (int i = 0; i < shape.tensor_count; ++i) {
          bare.sum(bare_inputs[i], separate + (i * shape.length), shape.length);
        }
      },
      [&] {
        for (int i = 0; i < shape.tensor_count; ++i) {
          bare.sum(in_place + (i * shape.length), in_place + (i * shape.length), shape.length);
        }
      }};

  // They take turns, so that a change in the machine's load hits them alike.
  std::array<std::vector<double>, 3> milliseconds;
  const std::int64_t calls_before = group.call_count();
  const double start = wall_seconds();
  int rounds = 0;
  for (; rounds < schedule.warmup + schedule.iterations ||
         bare.sum(wall_seconds() - start < schedule.seconds ? 1 : 0) > 0;
       ++rounds) {
    for (std::size_t i = 0; i < contestants.size(); ++i) {
      bare.sum(0);
      const double before = wall_seconds();
      contestants[i]();
      if (rounds >= schedule.warmup) milliseconds[i].push_back((wall_seconds() - before) * 1e3);
    }
  }
  for (int i = 0; i < shape.tensor_count; ++i) {
    if (!std::ranges::equal(outputs[i].to_vector<float>(),
                            std::span(separate + (i * shape.length), shape.length))) {
      throw Error(fmt::format("{}: Frit's sum is not MPI's", shape.name));
    }
  }
  return {shape.name,
          group.size(),
          (group.call_count() - calls_before) / std::max(rounds, 1),
          median(milliseconds[0]),
          median(milliseconds[1]),
          median(milliseconds[2])};
}

}  // namespace

void ensure_two_processes(char** argv) {
  if (is_mpi_process()) return;
  const std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<const char*> words = {"mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"};
  words.push_back(program.c_str());
  for (char** argument = argv + 1; *argument != nullptr; ++argument) words.push_back(*argument);
  words.push_back(nullptr);
  execvp(words[0], const_cast<char**>(words.data()));
  throw Error("collectives needs Open MPI's mpirun (Debian's openmpi-bin)");
}

std::vector<AllReduceTimes> time_all_reduces(Device device, bool small, const Schedule& schedule) {
  if (device.type != DeviceType::cpu) throw Error("collectives compares with MPI on the CPU only");
  const CollectiveGroup group = CollectiveGroup::over_mpi(device);
  const std::array cases = small ? std::array<Case, 2>{{{"1x400KB", 1, 100'003}, {"5x1KB", 5, 251}}}
                                 : std::array<Case, 2>{{{"1x64MiB", 1, 16 << 20}, {"256x1KiB", 256, 256}}};
  std::vector<AllReduceTimes> times;
  for (const Case& each : cases) times.push_back(time_case(each, group, schedule));
  if (group.rank_of(device) != 0) times.clear();
  return times;
}

}  // namespace frit::bench
