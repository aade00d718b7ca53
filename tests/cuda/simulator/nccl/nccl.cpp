// A stand-in for NCCL's non-blocking communicators, on the simulated device. Ranks meet through temporary
// files, so they may be in one process or in several. What would hang or corrupt memory on a GPU is an error
// here.

#include <cstring>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <set>

#include "devices/cuda/nccl_library.h"
#include "ir/bits.h"
#include "tests/cuda/simulator/device.h"

using namespace frit;
using namespace frit::simulator;
using nccl::Op;
using nccl::Status;
using nccl::Type;

struct frit::nccl::Connection {
  std::string id;
  int rank = 0;
  int size = 0;
  CUcontext context = context_stack().back();
  std::int64_t rounds = 0;
  /// For each peer, the rounds of its sends and receives. They count down, to keep apart from the
  /// collectives'.
  std::map<int, std::int64_t> sends{};
  std::map<int, std::int64_t> receives{};
  /// What the last group has left to do. A step is taken, if it can be, each time that the state is asked
  /// for.
  std::deque<std::function<bool()>> steps;
  bool is_finalised = false;
  bool is_closed = false;

  std::filesystem::path file(std::int64_t round, int from, int to) const {
    return std::filesystem::temp_directory_path() / fmt::format("{}-{}-{}-{}", id, round, from, to);
  }

  void send_to(int to, std::int64_t round, std::string_view message) const {
    const std::string draft = file(round, rank, to).string() + ".draft";
    std::ofstream(draft, std::ios::binary) << message;
    std::filesystem::rename(draft, file(round, rank, to));
  }

  void send(std::int64_t round, std::string_view message) const {
    for (int to = 0; to < size; ++to) send_to(to, round, message);
  }

  bool has_all(std::int64_t round) const {
    for (int from = 0; from < size; ++from) {
      if (!std::filesystem::exists(file(round, from, rank))) return false;
    }
    return true;
  }

  std::string receive_from(int from, std::int64_t round) const {
    const std::filesystem::path path = file(round, from, rank);
    std::string message(std::filesystem::file_size(path), '\0');
    std::ifstream(path, std::ios::binary).read(message.data(), std::ssize(message));
    std::filesystem::remove(path);
    return message;
  }

  std::vector<std::string> receive(std::int64_t round) const {
    std::vector<std::string> messages(size);
    for (int from = 0; from < size; ++from) messages[from] = receive_from(from, round);
    return messages;
  }
};

namespace {

using nccl::Handle;

thread_local bool is_in_group = false;
thread_local std::vector<std::pair<Handle, std::function<bool()>>> group_steps;

Status answer(const std::function<void()>& body, Status success = Status::success) {
  return serve(Needs::nothing, body) == CUDA_SUCCESS ? success : Status::invalid_usage;
}

void add_step(Handle handle, std::function<bool()> step) {
  require(is_in_group, "the simulator models only calls in a group");
  require(!handle->is_closed && !handle->is_finalised, "the communicator has ended");
  require(handle->steps.empty(), "the communicator's last call is still in progress");
  group_steps.emplace_back(handle, std::move(step));
}

DType dtype_for(Type type) {
  constexpr std::array dtypes = {DType::i8,  DType::u8,  DType::i32, DType::u32, DType::i64,
                                 DType::u64, DType::f16, DType::f32, DType::f64, DType::bf16};
  return dtypes.at(static_cast<std::size_t>(type));
}

std::string reduce(const std::vector<std::string>& terms, DType dtype, Op op) {
  std::string total = terms[0];
  const auto word_at = [&](const std::string& bytes, std::size_t offset) {
    ir::Word word = 0;
    std::memcpy(&word, &bytes[offset], size_of(dtype));
    return word;
  };
  const auto value_of = [&](ir::Word word) { return ir::decode(word, dtype).as<double>(); };
  for (const std::string& term : std::span(terms).subspan(1)) {
    for (std::size_t offset = 0; offset < total.size(); offset += size_of(dtype)) {
      const ir::Word a = word_at(total, offset);
      const ir::Word b = word_at(term, offset);
      ir::Word result = (value_of(a) < value_of(b)) == (op == Op::min) ? a : b;
      if (op == Op::sum) result = is_float(dtype) ? ir::encode(value_of(a) + value_of(b), dtype) : a + b;
      std::memcpy(&total[offset], &result, size_of(dtype));
    }
  }
  return total;
}

/// Queues two pieces of work: one sends the input, and one waits for all of them and stores `result_of` them.
Status queue_collective(Handle handle, CUstream stream, const std::string& call, const void* input,
                        std::size_t bytes, void* output,
                        const std::function<std::string(const std::vector<std::string>&)>& result_of) {
  const auto launch = [=] {
    const std::int64_t round = handle->rounds++;
    enqueue(stream, [=] {
      const std::byte* data = device().memory.find(std::bit_cast<Word>(input), bytes, Touch::read);
      handle->send(round, call + std::string(reinterpret_cast<const char*>(data), bytes));
    });
    const auto store = [=] {
      if (handle->is_closed) return;
      std::vector<std::string> inputs = handle->receive(round);
      for (std::string& each : inputs) {
        require(each.starts_with(call), "the ranks made different calls", CUDA_ERROR_LAUNCH_FAILED);
        each.erase(0, call.size());
      }
      const std::string result = result_of(inputs);
      std::memcpy(device().memory.find(std::bit_cast<Word>(output), result.size(), Touch::write),
                  result.data(), result.size());
    };
    enqueue(stream, store, [=] { return handle->is_closed || handle->has_all(round); });
    return true;
  };
  return answer([&] {
    require(stream->context == handle->context, "the stream belongs to another device than the communicator");
    add_step(handle, launch);
  });
}

std::string call_text(std::string_view name, std::size_t count, Type type, int argument) {
  return fmt::format("{} {} {} {};", name, count, static_cast<int>(type), argument);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.
extern "C" {

Status ncclGetVersion(int* version) {
  return answer([&] { *version = 21800; });
}
const char* ncclGetErrorString(Status /*status*/) { return "simulated"; }
const char* ncclGetLastError(Handle /*handle*/) { return last_message(); }

Status ncclGetUniqueId(NcclId* id) {
  std::random_device random;
  *id = {};
  fmt::format_to(reinterpret_cast<char*>(id->data()), "frit-nccl-{:x}{:x}", random(), random());
  return Status::success;
}

Status ncclGroupStart() {
  return answer(
      [] { require(!std::exchange(is_in_group, true), "the simulator does not model nested groups"); });
}

Status ncclGroupEnd() {
  const auto end = [] {
    require(std::exchange(is_in_group, false), "no group was started");
    for (auto& [handle, step] : std::exchange(group_steps, {})) handle->steps.push_back(std::move(step));
    ++device().counters.nccl_groups;
  };
  return answer(end, Status::in_progress);
}

Status ncclCommInitRankConfig(Handle* made, int size, NcclId id, int rank, nccl::Config* config) {
  return answer([&] {
    require(config->magic == 0xcafebeef && config->is_blocking == 0,
            "the simulator models only non-blocking communicators");
    require(rank >= 0 && rank < size && !context_stack().empty(),
            "there is no such rank, or no current device");
    // Never freed, so that a use after the end is found.
    Handle handle = *made = new nccl::Connection{reinterpret_cast<const char*>(id.data()), rank, size};
    const char* host = std::getenv("NCCL_HOSTID");
    handle->send(handle->rounds++, fmt::format("{} {}", host != nullptr ? host : "",
                                               handle->context - device().contexts.data()));
    add_step(handle, [handle] {
      if (!handle->has_all(0)) return false;
      const std::vector<std::string> cards = handle->receive(0);
      require(std::set(cards.begin(), cards.end()).size() == cards.size(), "two ranks are on one card");
      return true;
    });
  });
}

Status ncclCommGetAsyncError(Handle handle, Status* state) {
  return answer([&] {
    require(!handle->is_closed && !is_in_group, "the communicator has ended, or a group is open");
    *state = handle->steps.empty() ? Status::success : Status::in_progress;
    if (!handle->steps.empty() && handle->steps.front()()) handle->steps.pop_front();
  });
}

Status ncclCommFinalize(Handle handle) {
  return answer([&] { add_step(handle, [handle] { return handle->is_finalised = true; }); });
}

Status ncclCommAbort(Handle handle) {
  return answer([&] {
    require(!std::exchange(handle->is_closed, true), "the communicator has ended");
    for (int other = 0; other < handle->size; ++other) {
      std::filesystem::remove(handle->file(handle->rounds - 1, handle->rank, other));
    }
  });
}

Status ncclCommDestroy(Handle handle) {
  return answer([&] {
    require(handle->is_finalised && !std::exchange(handle->is_closed, true),
            "the communicator was not finalised");
  });
}

Status ncclAllReduce(const void* input, void* output, std::size_t count, Type type, Op op, Handle handle,
                     CUstream stream) {
  const DType dtype = dtype_for(type);
  return queue_collective(handle, stream, call_text("all-reduce", count, type, static_cast<int>(op)), input,
                          count * size_of(dtype), output,
                          [=](const auto& inputs) { return reduce(inputs, dtype, op); });
}

Status ncclReduceScatter(const void* input, void* output, std::size_t count, Type type, Op op, Handle handle,
                         CUstream stream) {
  const DType dtype = dtype_for(type);
  const std::size_t bytes = count * size_of(dtype);
  return queue_collective(handle, stream, call_text("reduce-scatter", count, type, static_cast<int>(op)),
                          input, bytes * handle->size, output, [=](const auto& inputs) {
                            return reduce(inputs, dtype, op).substr(bytes * handle->rank, bytes);
                          });
}

Status ncclBroadcast(const void* input, void* output, std::size_t count, Type type, int root, Handle handle,
                     CUstream stream) {
  return queue_collective(handle, stream, call_text("broadcast", count, type, root), input,
                          count * size_of(dtype_for(type)), output,
                          [=](const auto& inputs) { return inputs.at(root); });
}

Status ncclAllGather(const void* input, void* output, std::size_t count, Type type, Handle handle,
                     CUstream stream) {
  return queue_collective(handle, stream, call_text("all-gather", count, type, 0), input,
                          count * size_of(dtype_for(type)), output, [](const auto& inputs) {
                            return std::accumulate(inputs.begin(), inputs.end(), std::string());
                          });
}

Status ncclSend(const void* input, std::size_t count, Type type, int peer, Handle handle, CUstream stream) {
  const std::size_t bytes = count * size_of(dtype_for(type));
  const auto launch = [=] {
    enqueue(stream, [=, round = --handle->sends[peer]] {
      const std::byte* data = device().memory.find(std::bit_cast<Word>(input), bytes, Touch::read);
      handle->send_to(peer, round, {reinterpret_cast<const char*>(data), bytes});
    });
    return true;
  };
  return answer([&] { add_step(handle, launch); });
}

Status ncclRecv(void* output, std::size_t count, Type type, int peer, Handle handle, CUstream stream) {
  const std::size_t bytes = count * size_of(dtype_for(type));
  const auto launch = [=] {
    const std::int64_t round = --handle->receives[peer];
    const auto store = [=] {
      if (handle->is_closed) return;
      const std::string message = handle->receive_from(peer, round);
      require(message.size() == bytes, "the ranks made different calls", CUDA_ERROR_LAUNCH_FAILED);
      std::memcpy(device().memory.find(std::bit_cast<Word>(output), bytes, Touch::write), message.data(),
                  bytes);
    };
    enqueue(stream, store, [=] {
      return handle->is_closed || std::filesystem::exists(handle->file(round, peer, handle->rank));
    });
    return true;
  };
  return answer([&] { add_step(handle, launch); });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
