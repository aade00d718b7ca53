#pragma once

#include <mutex>
#include <set>

#include "devices/cuda/memory.h"

namespace frit::devices::cuda {

/// Copies beside the rails, on a stream for each direction, and waits for them. Thread-safe.
class Copier {
 public:
  explicit Copier(const Queue& queue);

  void copy_in(void* destination, std::span<const std::byte> source);
  void copy_out(std::span<std::byte> destination, const void* source);
  void copy_from_peer(void* destination, const Queue& peer, const void* source, std::size_t bytes);

 private:
  void enable_access(const Queue& peer);

  const Queue& queue_;
  Owned<CUstream> inward_;
  Owned<CUstream> outward_;
  Staging uploads_;
  Staging downloads_;
  std::mutex mutex_;
  std::set<const Queue*> peers_;  ///< Those that `enable_access` has seen.
};

}  // namespace frit::devices::cuda
