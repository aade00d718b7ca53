// Runs a block one warp at a time, from barrier to barrier. A warp whose threads disagree at a branch splits
// into paths; the one that is furthest behind runs first, and paths that meet merge again.

#include <algorithm>
#include <cstring>
#include <optional>

#include "tests/cuda/simulator/fault.h"
#include "tests/cuda/simulator/program.h"

namespace frit::simulator {
namespace {

class RunningWarp {
 public:
  RunningWarp(const Program& program, const Warp& warp, int start) : code_(&program.code), warp_(warp) {
    add(start, whole_warp);
  }

  /// Runs to a barrier and gives its place, or else to the kernel's end.
  std::optional<int> run() {
    while (!paths_.empty()) {
      const auto ready = std::ranges::find_if(paths_, [&](const Path& path) { return !waits(path); });
      if (ready == paths_.end()) {
        throw Fault(CUDA_ERROR_LAUNCH_FAILED, "only part of a warp reached `{}`",
                    (*code_)[paths_.front().place].text);
      }
      Path path = *ready;
      const auto following = paths_.erase(ready);
      const int meeting_place = following == paths_.end() ? -1 : following->place;
      while (path.threads != 0 && path.place != meeting_place && !waits(path)) {
        if ((*code_)[path.place].flow == Flow::barrier) {
          add(path.place + 1, path.threads);
          return path.place;
        }
        step(path);
        ++warp_.activity->steps;
      }
      add(path.place, path.threads);
    }
    return std::nullopt;
  }

 private:
  struct Path {
    int place;
    Mask threads;
  };

  bool waits(const Path& path) const {
    const Flow flow = (*code_)[path.place].flow;
    return path.threads != whole_warp && (flow == Flow::together || flow == Flow::barrier);
  }

  void add(int place, Mask threads) {
    if (threads == 0) return;
    const auto at = std::ranges::lower_bound(paths_, place, {}, &Path::place);
    if (at != paths_.end() && at->place == place) {
      at->threads |= threads;
    } else {
      paths_.insert(at, {place, threads});
    }
  }

  Mask passing_guard(const Instruction& instruction, Mask threads) const {
    if (!instruction.is_guarded) return threads;
    const Register& guard = warp_[instruction.guard];
    Mask set = 0;
    for (int i = 0; i < warp_width; ++i) set |= static_cast<Mask>(guard[i] & 1) << i;
    return threads & (instruction.guard_value ? set : ~set);
  }

  /// After a branch, the path's threads have all moved to other paths.
  void step(Path& path) {
    const Instruction& instruction = (*code_)[path.place++];
    const Mask active = passing_guard(instruction, path.threads);
    if (instruction.action) {
      try {
        instruction.action(warp_, active);
      } catch (const Fault& fault) {
        throw Fault(fault.status(), "{}, at `{}` in block ({}, {})", fault.what(), instruction.text,
                    warp_[block_x][0], warp_[block_y][0]);
      }
      return;
    }
    if (instruction.flow == Flow::jump) add(instruction.target, active);
    if (instruction.flow == Flow::jump_indirect) {
      for_each_thread(active,
                      [&](int i) { add(static_cast<int>(warp_[instruction.target][i]), Mask{1} << i); });
    }
    add(path.place, path.threads & ~active);
    path.threads = 0;
  }

  const std::vector<Instruction>* code_;
  Warp warp_;
  std::vector<Path> paths_;  ///< In order of place.
};

void run_block(Program& program, const Entry& entry, Grid grid, unsigned x, unsigned y, Activity& activity) {
  // They outlive launches because they are large, and only one thread at a time is inside the driver.
  static auto& registers = *new std::vector<Register>;
  static auto& races = *new RaceCheck;
  const int warp_count = static_cast<int>(grid.threads) / warp_width;
  registers.resize(std::max(registers.size(), static_cast<std::size_t>(warp_count) * program.register_count));
  races.start_block(program.shared.end(), program.shared_granule);
  std::vector<Copies> copies(warp_count);

  std::vector<RunningWarp> warps;
  for (int index = 0; index < warp_count; ++index) {
    const Warp warp = {.registers = &registers[index * program.register_count],
                       .constants = program.constants.data(),
                       .global = &program.global,
                       .shared = &program.shared,
                       .races = &races,
                       .copies = &copies[index],
                       .activity = &activity,
                       .first_thread = index * warp_width};
    for (int i = 0; i < warp_width; ++i) warp[thread_x][i] = warp.first_thread + i;
    warp[block_x].fill(x);
    warp[block_y].fill(y);
    warp[grid_width].fill(grid.width);
    warps.emplace_back(program, warp, entry.start);
  }
  while (true) {
    const std::optional<int> barrier = warps.front().run();
    for (int index = 1; index < warp_count; ++index) {
      require(warps[index].run() == barrier, "only part of a block reached a barrier",
              CUDA_ERROR_LAUNCH_FAILED);
    }
    if (!barrier) break;
    races.pass_barrier();
  }
}

}  // namespace

Activity execute(Program& program, const Entry& entry, Grid grid, const std::vector<Word>& parameters) {
  const Word* next = parameters.data();
  for (const auto& [operand, array_address, words] : entry.parameters) {
    if (array_address == 0) {
      program.constants[~operand].fill(*next);
    } else {
      std::memcpy(program.parameters.find(array_address, words * sizeof(Word)), next, words * sizeof(Word));
    }
    next += words;
  }
  if (program.launch_memory) {
    Word& address = program.launch_memories[grid.shared_bytes];
    if (address == 0) address = program.shared.allocate(grid.shared_bytes);
    program.constants[~*program.launch_memory].fill(address);
  }
  Activity activity;
  // Backwards, since a kernel must not depend on the order of its blocks.
  for (unsigned y = grid.height; y-- > 0;) {
    for (unsigned x = grid.width; x-- > 0;) run_block(program, entry, grid, x, y, activity);
  }
  return activity;
}

}  // namespace frit::simulator
