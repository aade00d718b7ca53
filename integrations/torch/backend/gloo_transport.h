#pragma once

#include <mutex>

#include <frit/transport.h>
#include <torch/csrc/distributed/c10d/Backend.hpp>

namespace torch_frit {

/// Carries Frit's bytes over one of torch's back ends for host tensors.
class GlooTransport final : public frit::Transport {
 public:
  explicit GlooTransport(c10::intrusive_ptr<c10d::Backend> gloo)
      : rank_(gloo->getRank()), size_(gloo->getSize()), gloo_(std::move(gloo)) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void send(int to, int tag, std::span<const std::byte> bytes) override;
  void receive(int from, int tag, std::span<std::byte> bytes) override;
  void all_reduce(std::span<std::byte> bytes, frit::DType dtype, frit::Reduction reduction) override;
  void broadcast(std::span<std::byte> bytes, int root) override;

  /// Lets go of the connections, which a group would keep for good. Later calls throw.
  void close();

 private:
  c10::intrusive_ptr<c10d::Backend> gloo();

  int rank_;
  int size_;
  std::mutex mutex_;
  c10::intrusive_ptr<c10d::Backend> gloo_;
};

}  // namespace torch_frit
