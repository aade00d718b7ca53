#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "devices/backend.h"
#include "ir/window.h"
#include "streams/storage.h"

// What the ways of running a window have in common.

namespace frit::runtime {

/// The storages in a window's slots.
using Slots = std::span<streams::Storage* const>;

struct Failure {
  int op;
  std::string cause;
};
using Failures = std::vector<Failure>;

/// Why a gather or scatter failed.
std::string bad_index_cause(const ir::Window& window, int op, std::int64_t index);

/// The server writes these, and any thread may read them.
struct Counters {
  std::atomic<std::int64_t> ops = 0;
  std::atomic<std::int64_t> kernels_launched = 0;
  std::atomic<std::int64_t> plan_hits = 0;
  std::atomic<std::int64_t> plan_misses = 0;
  std::atomic<std::int64_t> graph_captures = 0;
  std::atomic<std::int64_t> graph_replays = 0;
};

/// The storage's memory, which is allocated if it has none yet. Null for an empty storage.
void* memory_of(streams::Storage& storage, devices::Allocator& allocator, devices::Lane lane);

// Copies, each behind the work of other lanes that it conflicts with.
void upload(devices::Backend& backend, devices::Lane lane, void* block, std::span<const std::byte> source);
void download(devices::Backend& backend, devices::Lane lane, std::span<std::byte> destination,
              const void* block, std::int64_t offset = 0);

}  // namespace frit::runtime
