#pragma once

#include <cstdint>
#include <utility>

#include <frit/export.h>
#include <frit/tensor.h>

namespace frit::detail {

/// How an `Operand` refers to a tensor. A temporary nearly always outlives its operand, and to copy each
/// would slow every op. So the reference only becomes its heir, and takes its value if it does end first.
class FRIT_API TensorReference {
 public:
  TensorReference() = default;
  explicit TensorReference(const Tensor* named) : tensor_(named) {}
  static TensorReference to_temporary(const Tensor& tensor) { return {tensor, Hold::heir}; }

  TensorReference(const TensorReference& other) : tensor_(other.tensor_) {
    if (other.hold_ != Hold::none) own_copy();
  }
  TensorReference(TensorReference&& other) noexcept { take(other); }
  TensorReference& operator=(TensorReference other) noexcept {
    if (other.tensor_ == tensor_) return *this;  // It may refer to the tensor that this one owns.
    let_go();
    take(other);
    return *this;
  }
  ~TensorReference() { let_go(); }

  const Tensor* get() const { return tensor_; }

 private:
  friend class frit::Tensor;

  enum class Hold : std::uint8_t { none, heir, owner };

  TensorReference(const Tensor& tensor, Hold hold) : tensor_(&tensor), hold_(hold) {
    if (tensor.heir_.reference == nullptr) {
      tensor.heir_.reference = this;
    } else {
      own_copy();
    }
  }

  void take(TensorReference& other) {
    tensor_ = std::exchange(other.tensor_, nullptr);
    hold_ = std::exchange(other.hold_, Hold::none);
    if (hold_ == Hold::heir) tensor_->heir_.reference = this;
  }

  void let_go() {
    if (hold_ == Hold::none) return;
    if (hold_ == Hold::heir) {
      tensor_->heir_.reference = nullptr;
    } else {
      delete_copy();
    }
  }

  void own_copy();
  void delete_copy() noexcept;

  const Tensor* tensor_ = nullptr;
  Hold hold_ = Hold::none;
};

}  // namespace frit::detail
