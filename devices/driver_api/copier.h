#pragma once

#include <mutex>
#include <set>

#include "devices/driver_api/staging.h"

namespace frit::devices::driver_api {

/// Copies beside the rails, on a stream for each direction, and waits for them. Thread-safe.
template <class Driver>
class Copier {
 public:
  explicit Copier(const Queue<Driver>& queue) : queue_(queue), uploads_(queue), downloads_(queue) {
    const auto scope = queue.enter();
    inward_ = queue.create_stream();
    outward_ = queue.create_stream();
  }

  void copy_in(void* destination, std::span<const std::byte> source) {
    uploads_.upload(inward_.get(), destination, source);
    const auto scope = queue_.enter();
    driver<Driver>().wait_for_stream(inward_.get());
  }

  void copy_out(std::span<std::byte> destination, const void* source) {
    downloads_.download(outward_.get(), destination, source);
  }

  void copy_from_peer(void* destination, const Queue<Driver>& peer, const void* source, std::size_t bytes) {
    const auto scope = queue_.enter();
    enable_access(peer);
    driver<Driver>().copy_from_peer(address_of<Driver>(destination), queue_.context(),
                                    address_of<Driver>(source), peer.context(), bytes, inward_.get());
    driver<Driver>().wait_for_stream(inward_.get());
  }

 private:
  // Without access, the driver still copies, through host memory of its own.
  void enable_access(const Queue<Driver>& peer) {
    const std::scoped_lock lock(mutex_);
    if (!peers_.insert(&peer).second) return;
    int is_possible = 0;
    driver<Driver>().can_access_peer(&is_possible, queue_.device(), peer.device());
    if (is_possible == 0) return;
    const auto& enable = driver<Driver>().enable_peer_access;
    const auto status = enable.attempt(peer.context(), 0);
    if (std::ranges::count(Driver::harmless_to_peers, status) == 0) check_status(status, enable.symbol());
  }

  const Queue<Driver>& queue_;
  OwnedStream<Driver> inward_;
  OwnedStream<Driver> outward_;
  Staging<Driver> uploads_;
  Staging<Driver> downloads_;
  std::mutex mutex_;
  std::set<const Queue<Driver>*> peers_;  ///< Those that `enable_access` has seen.
};

}  // namespace frit::devices::driver_api
