// `torch.classes.frit.Recording`: what a Python function does to some tensors, as a `frit::RecordedFunction`.
//
// That function's inputs are the bytes that the tensors span, and its outputs are whole storages. So it
// serves any dtype and strides, and torch's side alone knows how they are viewed.

#include <algorithm>

#include <frit/recorded_function.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include "allocation.h"
#include "call.h"
#include "devices.h"
#include "generator.h"
#include "interpreter.h"
#include "origins.h"
#include "storage.h"
#include "tensors.h"

namespace torch_frit {
namespace {

/// How a tensor views its storage.
struct View {
  explicit View(const at::Tensor& tensor)
      : dtype(tensor.dtype()),
        sizes(tensor.sizes()),
        strides(tensor.strides()),
        offset(tensor.storage_offset()),
        is_conj(tensor.is_conj()),
        is_neg(tensor.is_neg()) {}

  /// At any offset.
  bool fits(const at::Tensor& tensor) const {
    return tensor.dtype() == dtype && tensor.sizes() == sizes && tensor.strides() == strides &&
           tensor.is_conj() == is_conj && tensor.is_neg() == is_neg;
  }

  at::Tensor of(c10::Storage storage, std::int64_t first) const {
    at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage),
                                                                 c10::DispatchKeySet(dispatch_key), dtype);
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides, first);
    tensor._set_conj(is_conj);
    tensor._set_neg(is_neg);
    return tensor;
  }

  caffe2::TypeMeta dtype;
  c10::DimVector sizes;
  c10::DimVector strides;
  std::int64_t offset;
  bool is_conj;
  bool is_neg;
};

struct Output {
  enum class Kind : std::uint8_t { input, view_of_input, earlier_output, view_of_result };

  Kind kind;
  std::size_t source;  ///< Among those of its kind.
  View view;
};

std::vector<frit::Tensor> spans_of(const std::vector<at::Tensor>& tensors) {
  std::vector<frit::Tensor> spans;
  spans.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) spans.push_back(bytes_of(tensor));
  return spans;
}

class Recording final : public torch::CustomClassHolder {
 public:
  /// Calls Python's `run_body` on stand-ins for the examples.
  Recording(const std::vector<at::Tensor>& examples, c10::Device device)
      : device_(device_type, index_of(device)),
        inputs_(examples.begin(), examples.end()),
        function_(call_frit([&] {
          const frit::DeviceGuard guard(client_of(device_).device());
          return frit::RecordedFunction(spans_of(examples), [&](const auto& spans) { return record(spans); });
        })) {
    for (int input = 0; input < std::ssize(examples); ++input) {
      if (function_.writes(input)) written_.push_back(input);
    }
  }

  /// Nothing, unless the inputs are laid out as the examples were.
  std::optional<std::vector<at::Tensor>> call(const std::vector<at::Tensor>& inputs) const {
    const auto fits = [&](const View& view, const at::Tensor& input) {
      return input.device() == device_ && view.fits(input);
    };
    if (!std::ranges::equal(inputs_, inputs, fits)) return std::nullopt;
    const std::vector<frit::Tensor> results = call_frit([&] { return run(spans_of(inputs)); });
    for (const int input : written_) {
      note_write(inputs[input], nullptr);
      if (!inputs[input].is_inference()) inputs[input].unsafeGetTensorImpl()->bump_version();
    }
    return view_all(results, inputs);
  }

 private:
  std::vector<frit::Tensor> record(const std::vector<frit::Tensor>& spans) {
    std::vector<at::Tensor> stand_ins;
    for (std::size_t i = 0; i < spans.size(); ++i)
      stand_ins.push_back(inputs_[i].of(storage_from(spans[i].handle(), device_), 0));
    const std::vector<at::Tensor> outputs =
        call_python("frit_python::run_body", {stand_ins}).at(0).toTensorVector();

    std::vector<at::Tensor> with_own_storage;
    for (const at::Tensor& output : outputs) {
      TORCH_CHECK(output.device() == device_ && output.has_storage(), "it returns a tensor on ",
                  output.device());
      outputs_.push_back(
          classify(output, stand_ins, std::span(outputs).first(outputs_.size()), with_own_storage));
    }
    std::vector<frit::Tensor> results;
    for (const at::Tensor& output : with_own_storage) {
      const frit::TensorHandle& handle = Allocation::find(output.storage().data_ptr()).allocation.use();
      results.emplace_back(handle, frit::DType::u8, frit::Layout::contiguous({handle.size_bytes()}));
    }
    return results;
  }

  static Output classify(const at::Tensor& output, std::span<const at::Tensor> stand_ins,
                         std::span<const at::Tensor> earlier, std::vector<at::Tensor>& with_own_storage) {
    using enum Output::Kind;
    const auto find = [&](std::span<const at::Tensor> tensors, auto relation) {
      const auto is_related = [&](const at::Tensor& other) { return (output.*relation)(other); };
      return static_cast<std::size_t>(std::ranges::find_if(tensors, is_related) - tensors.begin());
    };
    const View view(output);
    if (const std::size_t i = find(stand_ins, &at::Tensor::is_same); i < stand_ins.size())
      return {input, i, view};
    if (const std::size_t i = find(earlier, &at::Tensor::is_same); i < earlier.size())
      return {earlier_output, i, view};
    if (const std::size_t i = find(stand_ins, &at::Tensor::is_alias_of); i < stand_ins.size()) {
      TORCH_CHECK(stand_ins[i].itemsize() % output.itemsize() == 0,
                  "it returns a view of an input in a wider dtype");
      return {view_of_input, i, view};
    }
    const std::size_t i = find(with_own_storage, &at::Tensor::is_alias_of);
    if (i == with_own_storage.size()) with_own_storage.push_back(output);
    return {view_of_result, i, view};
  }

  std::vector<frit::Tensor> run(const std::vector<frit::Tensor>& spans) const {
    if (!function_.draws()) return function_(spans);
    const SignalsHeldBack for_the_generator;
    const HeldGenerator generator(std::nullopt, device_);
    return function_(spans);
  }

  std::vector<at::Tensor> view_all(const std::vector<frit::Tensor>& results,
                                   const std::vector<at::Tensor>& inputs) const {
    using enum Output::Kind;
    std::vector<at::Tensor> outputs;
    std::vector<std::size_t> first_views;  // For each result.
    outputs.reserve(outputs_.size());
    for (const auto& [kind, source, view] : outputs_) {
      if (kind == input || kind == earlier_output) {
        outputs.push_back((kind == input ? inputs : outputs)[source]);
      } else if (kind == view_of_input) {
        outputs.push_back(
            alias_of(inputs[source], view, inputs[source].storage_offset() * inputs[source].element_size()));
      } else if (source < first_views.size()) {
        outputs.push_back(alias_of(outputs[first_views[source]], view, 0));
      } else {
        first_views.push_back(outputs.size());
        outputs.push_back(view.of(storage_from(results[source].handle(), device_), view.offset));
      }
    }
    return outputs;
  }

  /// Autograd must learn of a write through either.
  static at::Tensor alias_of(const at::Tensor& base, const View& view, std::int64_t shift_bytes) {
    at::Tensor alias = view.of(
        base.storage(), view.offset + (shift_bytes / static_cast<std::int64_t>(view.dtype.itemsize())));
    if (!alias.is_inference() && !base.is_inference())
      alias.unsafeGetTensorImpl()->set_version_counter(base.unsafeGetTensorImpl()->version_counter());
    return alias;
  }

  c10::Device device_;
  std::vector<View> inputs_;
  std::vector<Output> outputs_;  ///< Filled while `function_` is made.
  frit::RecordedFunction function_;
  std::vector<int> written_;
};

}  // namespace

TORCH_LIBRARY_FRAGMENT(frit, library) {
  library.class_<Recording>("Recording")
      .def(torch::init<std::vector<at::Tensor>, c10::Device>())
      .def("call", &Recording::call);
}

}  // namespace torch_frit
