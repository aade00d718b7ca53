#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/cuda/simulator/memory.h"

// PTX, decoded once into closures that each run an instruction on the active threads of a warp.
//
// Every register has 64 bits, of which an instruction reads as many as its type has. Functions do not
// recurse, so their registers, parameters and return addresses are simply more registers of the module.

namespace frit::simulator {

inline constexpr int warp_width = 32;
inline constexpr int multiprocessors = 132;

/// A bit for each thread of a warp.
using Mask = std::uint32_t;
inline constexpr Mask whole_warp = ~Mask{0};

/// A value for each thread of a warp.
using Register = std::array<Word, warp_width>;

/// A register's number, or the complement of a constant's.
using Operand = int;

/// The registers that a launch sets.
enum Special : Operand { thread_x, block_x, block_y, grid_width, special_count };

/// Where a warp's asynchronous copies go, until it waits for them. The last group is still open.
struct Copies {
  struct Range {
    Word address;
    std::size_t bytes;
  };

  std::deque<std::vector<Range>> groups{1};
};

/// How many instructions warps have run: in all, on tensor cores, and to copy asynchronously.
struct Activity {
  std::int64_t steps = 0;
  std::int64_t multiplications = 0;
  std::int64_t copies = 0;
};

struct Warp {
  Register* registers;
  Register* constants;
  Memory* global;
  Memory* shared;
  RaceCheck* races;
  Copies* copies;
  Activity* activity;
  int first_thread;

  Register& operator[](Operand operand) const {
    return operand >= 0 ? registers[operand] : constants[~operand];
  }
};

template <class Visit>
void for_each_thread(Mask mask, const Visit& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

using Action = std::function<void(const Warp&, Mask)>;

enum class Flow : std::uint8_t {
  next,
  together,  ///< As `next`, once the whole warp has arrived.
  barrier,
  jump,           ///< To instruction number `target`.
  jump_indirect,  ///< To the instruction whose number is in register `target`.
  exit,
};

struct Instruction {
  Flow flow = Flow::next;
  Action action;
  int target = 0;
  /// Only threads whose `guard` equals `guard_value` run it.
  bool is_guarded = false;
  bool guard_value = true;
  Operand guard = 0;
  std::string_view text;
};

struct Entry {
  /// Each launch sets a word as a constant, and an array in `Program::parameters`.
  struct Parameter {
    Operand operand;
    Word array_address = 0;
    std::size_t words = 1;
  };

  int start = 0;
  std::vector<Parameter> parameters;
  unsigned max_threads = 1024;
};

/// One module.
struct Program {
  /// Throws `Fault` for anything that it cannot run exactly. The module's tables go to `global`.
  Program(std::string ptx, Memory& global);
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  std::string text;
  std::vector<Instruction> code;
  std::map<std::string, Entry, std::less<>> entries;
  int register_count = special_count;
  std::vector<Register> constants;
  Memory shared{256, 256};
  int shared_granule = 4;  ///< The bytes of its smallest access to that.
  /// The constant that names the shared memory of a launch, and its address for each size that one has had.
  std::optional<Operand> launch_memory;
  std::map<unsigned, Word> launch_memories;
  Memory parameters{256, 256};
  Memory& global;
  std::vector<Word> tables;
};

struct Grid {
  unsigned width;
  unsigned height;
  unsigned threads;
  unsigned shared_bytes = 0;
};

/// Runs a kernel to its end. Throws `Fault`, with the instruction and the thread's block.
Activity execute(Program& program, const Entry& entry, Grid grid, const std::vector<Word>& parameters);

}  // namespace frit::simulator
