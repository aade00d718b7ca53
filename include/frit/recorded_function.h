#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <frit/explain.h>
#include <frit/stream.h>
#include <frit/tensor.h>

namespace frit {

namespace detail {
class FunctionTape;
}

/// Ops that were registered once, and are called like a function: on other inputs, and to fresh outputs.
/// Copies share them. Any thread may call it, though only one at a time if it draws random numbers.
class FRIT_API RecordedFunction {
 public:
  using Body = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;

  /// Calls `body` once, on stand-ins with the shapes and dtypes of `examples`, and records what it registers
  /// on the current stream. Nothing runs, so a read or a sync in it throws `CallError`. The device is that of
  /// the examples, or with none the default one.
  ///
  /// Other tensors that the body uses are held, and each call reads and writes them in place. Its scalars and
  /// uploads keep their values, and its draws take their generators' next numbers.
  RecordedFunction(const std::vector<Tensor>& examples, const Body& body);

  /// Queues the ops, and starts them unless they are slight. What the body did to its inputs happens to
  /// these. Throws `InvalidArgument` unless they have the examples' shapes, dtypes and device.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs, Stream stream = Stream::current()) const;

  /// Whether a call changes that input, and whether it advances a generator.
  bool writes(int input) const;
  bool draws() const;

  /// The plans of a call, as `explain_queued` gives them.
  std::vector<PlanExplanation> explain() const;

 private:
  std::shared_ptr<const detail::FunctionTape> tape_;
};

}  // namespace frit
