#include "tests/rocm/stand_in/blocks.h"

#include <algorithm>
#include <exception>
#include <span>

#include <ucontext.h>

#include "tests/cuda/simulator/device.h"
#include "tests/rocm/stand_in/card.h"

namespace frit::stand_in {
namespace {

using simulator::require;

constexpr std::size_t stack_bytes = 1 << 20;

enum class Stop : std::uint8_t { barrier, permute, end };

struct Thread {
  ucontext_t context{};
  std::unique_ptr<char[]> stack =
      std::make_unique_for_overwrite<char[]>(stack_bytes);  // NOLINT(modernize-avoid-c-arrays)
  Stop stop = Stop::end;
  std::uint32_t site = 0;
  std::uint32_t offered = 0;
  std::uint32_t source = 0;  ///< The place in the wave that it takes a word from.
  std::uint32_t taken = 0;
};

/// The launch that is running.
struct Launch {
  std::function<void()> kernel;
  simulator::Grid grid{};  ///< Its width comes first, as in the implicit parameters.
  std::uint32_t block_x = 0;
  std::uint32_t block_y = 0;
  std::uint32_t thread = 0;
  std::vector<Thread> threads = std::vector<Thread>(1024);
  ucontext_t scheduler{};
  std::exception_ptr fault;
  std::vector<std::byte> shared;  ///< Of all the module's kernels.
  simulator::RaceCheck races;
};

Launch& launch() {
  static Launch& only = *new Launch;
  return only;
}

Thread& own() { return launch().threads[launch().thread]; }

void stop_at(Stop stop, std::uint32_t site = 0) {
  own().stop = stop;
  own().site = site;
  swapcontext(&own().context, &launch().scheduler);
}

void run_thread() {
  launch().kernel();
  stop_at(Stop::end);
}

/// Nothing unwinds through a kernel, so a thread that faults is left where it is.
template <class Body>
void* or_fault(const Body& body) {
  try {
    return body();
  } catch (const simulator::Fault&) {
    launch().fault = std::current_exception();
  }
  stop_at(Stop::end);
  return nullptr;
}

bool are_together(std::span<const Thread> threads) {
  return std::ranges::all_of(threads, [&](const Thread& thread) {
    return thread.stop == threads[0].stop && thread.site == threads[0].site;
  });
}

/// To the next barrier, or the end.
void advance_wave(std::span<Thread> wave) {
  do {
    for (Thread& thread : wave) {
      launch().thread = &thread - launch().threads.data();
      swapcontext(&launch().scheduler, &thread.context);
      if (launch().fault) std::rethrow_exception(std::exchange(launch().fault, nullptr));
    }
    require(are_together(wave), "only part of a wave came to a barrier or a permute",
            CUDA_ERROR_LAUNCH_FAILED);
    for (Thread& thread : wave) thread.taken = wave[thread.source].offered;
  } while (wave[0].stop == Stop::permute);
}

void run_block(std::span<Thread> threads) {
  launch().races.start_block(launch().grid.shared_bytes, 1);
  for (Thread& thread : threads) {
    getcontext(&thread.context);
    thread.context.uc_stack = {.ss_sp = thread.stack.get(), .ss_size = stack_bytes};
    makecontext(&thread.context, run_thread, 0);
  }
  const std::size_t width = wave_width();
  do {
    for (std::size_t first = 0; first < threads.size(); first += width)
      advance_wave(threads.subspan(first, width));
    require(are_together(threads), "only part of a block came to a barrier", CUDA_ERROR_LAUNCH_FAILED);
    launch().races.pass_barrier();
  } while (threads[0].stop == Stop::barrier);
}

void require_aligned(Word address, Word alignment) {
  require(address % alignment == 0, "an address is less aligned than the compiler was told",
          CUDA_ERROR_ILLEGAL_ADDRESS);
}

}  // namespace

void run_blocks(KernelFunction kernel, const void* parameters, simulator::Grid grid) {
  Launch& now = launch();
  now.kernel = [=] { kernel(parameters); };
  now.grid = grid;
  now.shared.resize(grid.shared_bytes);
  for (now.block_y = 0; now.block_y < grid.height; ++now.block_y) {
    for (now.block_x = 0; now.block_x < grid.width; ++now.block_x)
      run_block(std::span(now.threads).first(grid.threads));
  }
}

namespace hooks {

std::uint32_t thread_index() { return launch().thread; }
std::uint32_t block_x() { return launch().block_x; }
std::uint32_t block_y() { return launch().block_y; }
const void* implicit_parameters() { return &launch().grid; }

void barrier(std::uint32_t site) { stop_at(Stop::barrier, site); }

std::uint32_t permute(std::uint32_t byte_offset, std::uint32_t word, std::uint32_t site) {
  static const int width = wave_width();
  own().source = byte_offset / sizeof word % width;
  own().offered = word;
  stop_at(Stop::permute, site);
  return own().taken;
}

void* main_memory(Word address, Word bytes, Word alignment, Word writes) {
  return or_fault([&] {
    require_aligned(address, alignment);
    return simulator::device().memory.find(address, bytes,
                                           writes != 0 ? simulator::Touch::write : simulator::Touch::read);
  });
}

void* shared_memory(Word address, Word bytes, Word alignment, Word writes) {
  return or_fault([&] {
    Launch& now = launch();
    require_aligned(address, alignment);
    require(address < now.grid.shared_bytes && bytes <= now.grid.shared_bytes - address,
            "an access to shared memory is out of bounds", CUDA_ERROR_ILLEGAL_ADDRESS);
    if (writes != 0) {
      now.races.write(address, bytes, now.thread);
    } else {
      now.races.read(address, bytes, now.thread);
    }
    return &now.shared[address];
  });
}

}  // namespace hooks
}  // namespace frit::stand_in
