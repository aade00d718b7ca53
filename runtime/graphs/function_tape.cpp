// Recording a function, and finding what each of its storages stands for.

#include "runtime/graphs/function_tape.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "support/error.h"

namespace frit {
namespace detail {
namespace {

Device device_of(const std::vector<Tensor>& examples) {
  for (const Tensor& example : examples) {
    if (!example.defined()) fail("RecordedFunction: an example is an undefined tensor");
    if (example.device() == examples[0].device()) continue;
    fail("RecordedFunction: the examples are on {} and {}", to_string(examples[0].device()),
         to_string(example.device()));
  }
  return examples.empty() ? default_device() : examples[0].device();
}

/// Dense, with the axes in the order in which the example has them in memory.
Layout dense_like(const Layout& example) {
  Layout layout = Layout::contiguous(example.sizes);
  if (example.is_contiguous() ||
      std::ranges::any_of(example.strides, [](auto stride) { return stride <= 0; }))
    return layout;
  std::vector<int> axes(example.rank());
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::ranges::stable_sort(axes, {}, [&](int axis) { return example.strides[axis]; });
  std::int64_t stride = 1;
  for (const int axis : axes) layout.strides[axis] = std::exchange(stride, stride * example.sizes[axis]);
  return layout;
}

}  // namespace

FunctionTape::FunctionTape(const std::vector<Tensor>& examples, const RecordedFunction::Body& body)
    : server_(FusionServer::of(device_of(examples))) {
  if (!body) fail("RecordedFunction: the body is empty");
  for (const Tensor& example : examples) {
    const TensorHandle handle = server_.storages().create(example.element_count() * size_of(example.dtype()));
    stand_ins_.emplace_back(handle, example.dtype(), dense_like(example.layout()));
    variables_[variable_of(handle)].kind = Variable::Kind::input;
  }
  runtime::Taping taping(server_.device(), Stream::current());
  taping.start();
  std::vector<Tensor> results = body(stand_ins_);
  taping.stop();
  taping.check_for_omissions();

  draws_ = std::move(taping.draws());
  for (streams::TapedWindow& taped : taping.windows) add_window(std::move(taped));
  for (Tensor& result : results) {
    if (result.defined() && result.device() != server_.device()) {
      fail("RecordedFunction: a function on {} cannot return a tensor on {}", to_string(server_.device()),
           to_string(result.device()));
    }
    const int variable = result.defined() ? variable_of(result.handle()) : temporary;
    if (result.defined()) variables_[variable].is_returned = true;
    outputs_.push_back({variable, std::move(result)});
  }
  choose_kinds();
}

/// The handle must be one that the tape keeps.
int FunctionTape::variable_of(const TensorHandle& handle) {
  const auto [entry, is_new] = numbers_.try_emplace(Storage::of(handle), std::ssize(variables_));
  if (is_new) variables_.push_back({handle});
  ++variables_[entry->second].own_handles;
  return entry->second;
}

void FunctionTape::add_window(streams::TapedWindow taped) {
  Window& window = windows_.emplace_back(Window{std::move(taped)});
  const streams::Batch& batch = *window.taped.batch;
  for (int slot = 0; slot < batch.window.slot_count(); ++slot) {
    bytes_ += batch.window.bytes_of(slot);
    const bool dies = batch.window.slots[slot].fate == ir::Fate::dies;
    window.variables.push_back(dies ? temporary : variable_of(window.taped.handles[slot]));
    if (dies) continue;
    Variable& variable = variables_[window.variables.back()];
    variable.is_written |= batch.is_written[slot] != 0;
    variable.last_window = static_cast<int>(windows_.size()) - 1;
  }
  for (const int slot : window.taped.outputs) variables_[window.variables[slot]].is_made_here = true;

  // A custom op keeps its own layouts.
  const auto bar_offsets = [&](std::span<const streams::Use> uses) {
    for (const streams::Use use : uses) {
      const int variable = window.variables[batch.slot_of(use.storage)];
      if (variable != temporary) variables_[variable].offset_unit = 0;
    }
  };
  bar_offsets(batch.uses);
  for (const streams::Batch::Alternative& alternative : batch.alternatives) bar_offsets(alternative.uses);
  separate_offsets(window);
}

// Equal layouts share their integers, so those of the inputs get copies that a call can change.
void FunctionTape::separate_offsets(Window& window) {
  ir::Window& ops = window.taped.batch->window;
  std::map<std::tuple<int, std::uint32_t, int>, std::uint32_t> copies;
  const auto separate = [&](ir::OperandRecord& view) {
    const int input = view.is_scalar() ? temporary : window.variables[view.slot];
    if (input == temporary || input >= std::ssize(stand_ins_)) return;
    const int element_bytes = size_of(view.dtype);
    const auto [copy, is_new] = copies.try_emplace({input, view.data, element_bytes}, ops.integers.size());
    if (is_new) {
      for (int i = 0; i <= 2 * view.rank; ++i) ops.integers.push_back(ops.integers[view.data + i]);
      window.offsets.push_back({copy->second, input, element_bytes});
      variables_[input].offset_unit = std::lcm(variables_[input].offset_unit, element_bytes);
    }
    view.data = copy->second;
  };
  for (ir::OpRecord& op : ops.ops) {
    std::for_each_n(op.operands.begin(), op.info().arity, separate);
    separate(op.result);
  }
}

void FunctionTape::choose_kinds() {
  for (Variable& variable : variables_) {
    if (variable.kind == Variable::Kind::input) continue;
    const bool is_held_outside =
        (Storage::of(variable.taped)->uses & Storage::handle_bits) > variable.own_handles;
    if (variable.is_made_here && (variable.is_returned || !is_held_outside)) {
      variable.kind = Variable::Kind::fresh;
    } else if (!is_held_outside && (variable.is_written || variable.is_returned)) {
      variable.kind = Variable::Kind::copied;
    }
  }
  for (const auto& [variable, taped] : outputs_) {
    if (taped.defined())
      variables_[variable].offset_unit = std::lcm(variables_[variable].offset_unit, size_of(taped.dtype()));
  }
}

bool FunctionTape::writes(int input) const {
  if (input < 0 || input >= std::ssize(stand_ins_))
    fail("writes: the recorded function has no input {}, since it takes {}", input, stand_ins_.size());
  return variables_[input].is_written;
}

std::vector<PlanExplanation> FunctionTape::explain() const {
  std::vector<PlanExplanation> plans;
  server_.finish([&](const streams::Batch&) {
    for (const Window& window : windows_) {
      std::ranges::move(server_.plans().explain(*window.taped.batch), std::back_inserter(plans));
    }
  });
  return plans;
}

}  // namespace detail

RecordedFunction::RecordedFunction(const std::vector<Tensor>& examples, const Body& body)
    : tape_(std::make_shared<detail::FunctionTape>(examples, body)) {}

std::vector<Tensor> RecordedFunction::operator()(const std::vector<Tensor>& inputs, Stream stream) const {
  return tape_->call(inputs, stream);
}

bool RecordedFunction::writes(int input) const { return tape_->writes(input); }
bool RecordedFunction::draws() const { return tape_->draws(); }

std::vector<PlanExplanation> RecordedFunction::explain() const { return tape_->explain(); }

}  // namespace frit
