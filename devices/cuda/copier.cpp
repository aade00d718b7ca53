#include "devices/cuda/copier.h"

#include <bit>

namespace frit::devices::cuda {

Copier::Copier(const Queue& queue) : queue_(queue), uploads_(queue), downloads_(queue) {
  const ContextScope scope = queue.enter();
  inward_ = queue.create_stream();
  outward_ = queue.create_stream();
}

void Copier::copy_in(void* destination, std::span<const std::byte> source) {
  uploads_.upload(inward_.get(), destination, source);
  const ContextScope scope = queue_.enter();
  driver().wait_for_stream(inward_.get());
}

void Copier::copy_out(std::span<std::byte> destination, const void* source) {
  downloads_.download(outward_.get(), destination, source);
}

void Copier::copy_from_peer(void* destination, const Queue& peer, const void* source, std::size_t bytes) {
  const ContextScope scope = queue_.enter();
  enable_access(peer);
  driver().copy_from_peer(std::bit_cast<CUdeviceptr>(destination), queue_.context(),
                          std::bit_cast<CUdeviceptr>(source), peer.context(), bytes, inward_.get());
  driver().wait_for_stream(inward_.get());
}

// Without access, the driver still copies, through host memory of its own.
void Copier::enable_access(const Queue& peer) {
  const std::scoped_lock lock(mutex_);
  if (!peers_.insert(&peer).second) return;
  int is_possible = 0;
  driver().can_access_peer(&is_possible, queue_.device(), peer.device());
  if (is_possible == 0) return;
  const CUresult status = driver().enable_peer_access.attempt(peer.context(), 0);
  if (status != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED && status != CUDA_ERROR_TOO_MANY_PEERS) {
    check_status(status, "cuCtxEnablePeerAccess");
  }
}

}  // namespace frit::devices::cuda
