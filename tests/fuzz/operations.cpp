// Builds views and an op from arbitrary bytes. Either validation throws `InvalidArgument`, or the op runs: on
// the reference interpreter, which checks every address, and now and then as a kernel.

#include <array>
#include <limits>
#include <vector>

#include <frit/client.h>
#include <fuzzer/FuzzedDataProvider.h>

#include "ir/layout.h"
#include "ir/validate.h"
#include "tests/fuzz/fuzz.h"

namespace frit::fuzz {
namespace {

constexpr std::int64_t storage_bytes = 512;
constexpr std::int64_t max_points_to_run = 4096;

class Input {
 public:
  Input(const std::uint8_t* data, std::size_t size) : bytes_(data, size) {}

  void check() {
    // A compile takes as long as thousands of other inputs.
    const bool compiles = below(256) == 255 && below(16) == 15;
    OperationIr op = {.code = static_cast<OpCode>(below(ir::op_table.size() + 2))};
    std::array<Tensor, 4> tensors;
    for (int i = 0; i < 3; ++i) {
      const int kind = below(4);
      if (kind == 1) op.inputs[i] = number();
      if (kind > 1) op.inputs[i] = tensors[i] = view();
    }
    if (below(2) == 1) op.destination = &(tensors[3] = view());
    const Dims shape = dims(below(max_rank + 2));
    if (below(2) == 1) op.shape = &shape;
    if (below(4) == 3) op.dtype = dtype();
    op.axes = static_cast<std::uint32_t>(number());
    op.keep_dims = below(2) == 1;

    Layout result;
    ir::validate(op, result);
    if (points(tensors, result.sizes) <= max_points_to_run) run(op, result.sizes, compiles);
  }

 private:
  int below(int limit) { return bytes_.ConsumeIntegralInRange(0, limit - 1); }
  DType dtype() { return static_cast<DType>(below(all_dtypes.size() + 1)); }

  /// Mostly small, and else next to a power of two, where sums and products overflow.
  std::int64_t number() {
    const int kind = below(16);
    if (kind < 12) return (kind + 1) % 6;
    if (kind < 14) return bytes_.ConsumeIntegral<std::int8_t>();
    const std::uint64_t power = std::uint64_t{1} << below(64);
    return static_cast<std::int64_t>((kind == 14 ? power : -power) + below(3) - 1);
  }

  Dims dims(int count) {
    Dims values;
    for (int i = 0; i < count; ++i) values.push_back(number());
    return values;
  }

  Tensor view() {
    if (below(32) == 31) return {};
    const DType type = dtype();
    Layout layout = {.sizes = dims(below(max_rank + 1))};
    if (below(2) == 0) {
      layout = Layout::contiguous(layout.sizes);
    } else {
      layout.strides = dims(layout.rank() + (below(32) / 31));
      layout.offset = number();
    }
    // The instrumented copy first, so that it guides the search.
    ir::check_view(layout, type, storage_bytes);
    ir::may_overlap_itself(layout);
    return {storages_[below(2)], type, layout};
  }

  /// A bound on the work, which counts an empty axis as one point.
  static double points(std::span<const Tensor> tensors, const Dims& result) {
    const auto count = [](const Dims& shape) {
      double product = 1;
      for (const std::int64_t size : shape) product *= std::max(static_cast<double>(size), 1.0);
      return product;
    };
    double total = count(result);
    for (const Tensor& tensor : tensors) total *= count(tensor.shape());
    return total;
  }

  void run(const OperationIr& op, const Dims& shape, bool compiles) const {
    client_.set_execution_mode(compiles ? ExecutionMode::fused : ExecutionMode::reference);
    try {
      const Tensor result = client_.register_op(Stream::current(), op);
      client_.sync();
      require(result.shape() == shape, "the result has the validated shape");
    } catch (const Error& error) {
      const std::string_view message = error.what();
      require(message.find("is out of range for axis") != std::string_view::npos, message);
    }
  }

  TensorHandle blank_storage() const { return client_.upload(std::array<std::byte, storage_bytes>{}); }

  FuzzedDataProvider bytes_;
  GlobalFusionClient client_;
  std::array<TensorHandle, 2> storages_ = {blank_storage(), blank_storage()};
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    Input(data, size).check();
  } catch (const InvalidArgument& error) {
    require(*error.what() != '\0', "an error has a message");
  }
  return 0;
}

}  // namespace frit::fuzz
