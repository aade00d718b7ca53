// Calling a recorded function.

#include <algorithm>

#include "ir/layout.h"
#include "runtime/graphs/function_tape.h"
#include "support/error.h"

namespace frit::detail {
namespace {

/// Of all of a call's tensors. Less work takes about as long as waking the server does.
constexpr std::int64_t least_bytes_to_start = 256 << 10;

bool have_same_strides(const Layout& a, const Layout& b) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.sizes[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

Tensor bytes_of(const TensorHandle& handle) {
  return {handle, DType::u8, Layout::contiguous({handle.size_bytes()})};
}

}  // namespace

class FunctionTape::Call {
 public:
  Call(const FunctionTape& tape, const std::vector<Tensor>& inputs, Stream stream)
      : tape_(tape), inputs_(inputs), stream_(stream), queue_(queues_.queue_of(stream)) {}

  std::vector<Tensor> run() {
    check_inputs();
    queues_.flush_if_allowed(queue_);
    std::call_once(tape_.first_call_, [&] { clear_faults(); });
    for (const Variable& variable : tape_.variables_) bind(variable);
    replacements_ = tape_.draws_.next();
    for (int window = 0; window < std::ssize(tape_.windows_); ++window) enqueue(window);
    pass_on_draws();

    std::vector<Tensor> outputs;
    for (const Output& output : tape_.outputs_) outputs.push_back(view_for(output));
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (tape_.variables_[i].is_written && handles_[i] != inputs_[i].handle()) {
        copy(view_for({static_cast<int>(i), tape_.stand_ins_[i]}), inputs_[i]);
      }
    }
    handles_.clear();
    queues_.flush_if_allowed(queue_, tape_.bytes_ < least_bytes_to_start);
    return outputs;
  }

 private:
  void check_inputs() const {
    const std::vector<Tensor>& expected = tape_.stand_ins_;
    if (inputs_.size() != expected.size()) {
      fail("the recorded function takes {} inputs, not {}", expected.size(), inputs_.size());
    }
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Tensor& input = inputs_[i];
      if (!input.defined() || input.dtype() != expected[i].dtype() || input.shape() != expected[i].shape()) {
        fail("input {} of the recorded function must be {}, not {}", i, to_string(expected[i]),
             to_string(input));
      }
      if (input.device() != queues_.device()) {
        fail("input {} of the recorded function must be on {}, not {}", i, to_string(queues_.device()),
             to_string(input.device()));
      }
      if (tape_.variables_[i].is_written && ir::may_overlap_itself(input.layout())) {
        fail("input {} of the recorded function is written, but overlaps itself", i);
      }
    }
    check_aliases();
  }

  // A window cannot hold two names for memory that it writes.
  void check_aliases() const {
    const auto storage_of = [&](std::size_t i) {
      return Storage::of(i < inputs_.size() ? inputs_[i].handle() : tape_.variables_[i].taped);
    };
    for (std::size_t i = 0; i < tape_.variables_.size(); ++i) {
      if (!tape_.variables_[i].is_written || !storage_of(i)->may_have_alias) continue;
      for (std::size_t other = 0; other < tape_.variables_.size(); ++other) {
        const auto is_other = [&](const Storage& alias) { return &alias == storage_of(other); };
        if (tape_.server_.storages().aliases().any_of(*storage_of(i), is_other)) {
          fail("the recorded function writes adopted memory that it also uses through another handle");
        }
      }
    }
  }

  /// Taping has marked what it would give a first value to, in case that is read too early.
  void clear_faults() {
    std::vector<streams::Use> uses;
    for (const Variable& variable : tape_.variables_) {
      if (variable.kind == Variable::Kind::shared && variable.is_made_here)
        uses.push_back({Storage::of(variable.taped), true});
    }
    if (uses.empty()) return;
    const auto clear = [](const streams::Batch& batch) {
      for (const streams::Use use : batch.uses) use.storage->contents.fault = nullptr;
    };
    queues_.dispatcher().start(queues_.submit_repeatable(queue_, uses, clear));
  }

  void copy(const Tensor& source, const Tensor& destination) const {
    GlobalFusionClient(queues_.device()).register_op(stream_, {OpCode::cast, {source}, &destination});
  }

  void bind(const Variable& variable) {
    const auto create = [&] {
      return handles_.emplace_back(tape_.server_.storages().create(variable.taped.size_bytes()));
    };
    switch (variable.kind) {
      case Variable::Kind::shared: handles_.push_back(variable.taped); break;
      case Variable::Kind::fresh: create(); break;
      case Variable::Kind::copied: copy(bytes_of(variable.taped), bytes_of(create())); break;
      case Variable::Kind::input:
        const Tensor& input = inputs_[handles_.size()];
        const Layout& taped = tape_.stand_ins_[handles_.size()].layout();
        const std::int64_t offset = input.layout().offset * size_of(input.dtype());
        const bool fits = have_same_strides(input.layout(), taped) && input.element_count() > 0 &&
                          (offset == 0 || (variable.offset_unit != 0 && offset % variable.offset_unit == 0));
        offsets_.push_back(fits ? offset : 0);
        if (fits) {
          handles_.push_back(input.handle());
        } else {
          copy(input, {create(), input.dtype(), taped});
        }
    }
  }

  void enqueue(int number) {
    const Window& window = tape_.windows_[number];
    const streams::Batch& taped = *window.taped.batch;
    std::vector<Storage*>& storages = storages_.emplace_back(window.variables.size());
    for (std::size_t slot = 0; slot < storages.size(); ++slot) {
      if (window.variables[slot] != temporary) storages[slot] = Storage::of(handles_[window.variables[slot]]);
    }
    const auto patch = [&](std::span<std::int64_t> integers, std::span<ir::Word> scalars) {
      for (const auto [integer, input, element_bytes] : window.offsets)
        integers[integer] += offsets_[input] / element_bytes;
      for (const auto [in_window, scalar, value] : replacements_) {
        if (std::cmp_equal(in_window, number)) scalars[scalar] = value;
      }
    };
    queues_.enqueue_taped(queue_, taped, storages, std::cref(patch));

    // What is dropped before its window closes need not be stored.
    std::vector<streams::Use> uses = taped.uses;
    std::vector<TensorHandle> used_by_code;
    for (streams::Use& use : uses) {
      use.storage = Storage::of(used_by_code.emplace_back(handles_[tape_.numbers_.at(use.storage)]));
    }
    for (const int each : window.variables) {
      if (each < std::ssize(inputs_)) continue;
      const Variable& variable = tape_.variables_[each];
      if (variable.last_window == number && !variable.is_returned) handles_[each] = {};
    }
    if (taped.completion) {
      queues_.dispatcher().start(queues_.submit_repeatable(queue_, uses, taped.completion));
    } else if (number + 1 < std::ssize(tape_.windows_)) {
      queues_.flush_if_allowed(queue_);
    }
  }

  /// The call may itself be on its way to a tape.
  void pass_on_draws() {
    const std::scoped_lock lock(queue_.mutex);
    if (runtime::Taping* outer = runtime::Taping::of(queue_)) outer->draws().add(tape_.draws_, storages_);
  }

  Tensor view_for(const Output& output) const {
    if (output.variable == temporary) return {};
    Layout layout = output.taped.layout();
    if (output.variable < std::ssize(offsets_))
      layout.offset += offsets_[output.variable] / size_of(output.taped.dtype());
    return {handles_[output.variable], output.taped.dtype(), layout};
  }

  const FunctionTape& tape_;
  const std::vector<Tensor>& inputs_;
  Stream stream_;
  streams::DeviceQueues& queues_ = tape_.server_.queues();
  streams::Queue& queue_;
  std::vector<TensorHandle> handles_;  ///< For each variable.
  std::vector<std::int64_t> offsets_;  ///< For each input, in bytes.
  std::vector<runtime::Draws::Replacement> replacements_;
  std::vector<std::vector<Storage*>> storages_;  ///< For each window and slot.
};

std::vector<Tensor> FunctionTape::call(const std::vector<Tensor>& inputs, Stream stream) const {
  return Call(*this, inputs, stream).run();
}

}  // namespace frit::detail
