#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "devices/cuda/driver.h"
#include "devices/driver_api/product_library.h"

namespace frit::devices::cuda {

using driver_api::MatmulCall;
using driver_api::MatmulShape;

/// cuBLASLt. It is large, so it is not loaded until a product needs it. Halves are summed in f32.
class Blas final : public driver_api::ProductLibrary<Driver> {
 public:
  explicit Blas(const Queue& queue);
  ~Blas() override;
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;

  bool is_installed() override;
  bool run(Rail rail, const MatmulCall& call) override;
  Owned<CUgraph> capture(Rail rail, const MatmulCall& call) override;

 private:
  struct Library;
  class Session;

  bool attempt(const std::function<bool(Session&)>& work);

  const Queue& queue_;
  std::optional<std::unique_ptr<Library>> library_;  ///< Null if it is not installed.
  std::unique_ptr<Session> session_;
  bool has_warned_ = false;
};

}  // namespace frit::devices::cuda
