#pragma once

#include <cstdint>

#include "tests/cuda/simulator/program.h"

// Runs a kernel's threads one at a time, each on a stack of its own. A wave goes all the way to a barrier
// before the next starts. One launch runs at a time, under the device's lock.

namespace frit::stand_in {

using simulator::Word;
using KernelFunction = void (*)(const void* parameters);

/// Throws `Fault`.
void run_blocks(KernelFunction kernel, const void* parameters, simulator::Grid grid);

/// What a kernel calls in place of the GPU's instructions. A `site` tells one instruction from the others.
namespace hooks {

std::uint32_t thread_index();
std::uint32_t block_x();
std::uint32_t block_y();
const void* implicit_parameters();
void barrier(std::uint32_t site);
std::uint32_t permute(std::uint32_t byte_offset, std::uint32_t word, std::uint32_t site);

// These check an access, and return where the host has its bytes.
void* main_memory(Word address, Word bytes, Word alignment, Word writes);
void* shared_memory(Word address, Word bytes, Word alignment, Word writes);

}  // namespace hooks
}  // namespace frit::stand_in
