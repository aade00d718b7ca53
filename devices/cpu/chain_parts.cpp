#include "devices/cpu/chain_parts.h"

#include <algorithm>

namespace frit::devices::cpu {
namespace {

using ir::Form;
using ir::no_value;
using ir::Step;
using ir::ValueId;

/// The place of a value in a list, at whose end it is put if it is new.
int enlist(ir::Values& list, ValueId value) {
  const auto place = static_cast<int>(std::ranges::find(list, value) - list.begin());
  if (place == std::ssize(list)) list.push_back(value);
  return place;
}

/// A dot with no rows, as loops whose lanes follow its matrix through memory.
TileKernel loops_for(const ir::Kernel& kernel, ValueId dot, int strip_axis) {
  const ir::DotInput matrix(kernel, dot, 1);
  TileKernel loops(kernel, axes_of({1U << strip_axis, matrix.across, matrix.depth}),
                   matrix.runs_along_depth ? Form::rows : Form::columns, 1);
  loops.options.may_stream = true;
  return loops;
}

}  // namespace

ChainParts::ChainParts(const ir::Kernel& kernel, const Hardware& hardware)
    : chain(kernel),
      strip_axis(is_flat() ? kernel.outer_rank - 1 : chain.row_axis),
      dtype(kernel.code[chain.producers.front()].dtype),
      micro(microkernels_for(hardware, dtype)),
      body(kernel, {strip_axis, column_axis}, Form::rows, 1) {
  for (const ValueId id : chain.producers) add_producer(kernel, id);
  write_body(kernel);
  for (const ir::Chain::Ending& ending : chain.endings) add_ending(kernel, ending);
  if (kernel.loop.visible == no_value) return;
  probe.emplace(kernel, std::vector{column_axis, strip_axis}, Form::columns, 1);
  const ValueId visible = probe->copy(kernel.loop.visible);
  const ValueId anywhere = probe->append({.step = Step::reduce,
                                          .op = OpCode::maximum,
                                          .dtype = DType::boolean,
                                          .inputs = {visible, no_value, no_value}});
  probe->store(0, std::array{column_axis}, anywhere, DType::boolean);
  probe->options.overruns = true;
}

void ChainParts::add_producer(const ir::Kernel& kernel, ValueId id) {
  Dot& dot = producers.emplace_back(Dot{kernel.code[id], static_cast<int>(producers.size())});
  if (!is_flat()) {
    dot.left.emplace(kernel, id, 0, micro);
    dot.right.emplace(kernel, id, 1, micro);
    return;
  }
  dot.loops = loops_for(kernel, id, strip_axis);
  dot.loops->store(0, std::array{strip_axis, column_axis}, dot.loops->copy(id), dtype);
}

void ChainParts::add_consumer(const ir::Kernel& kernel, ValueId id, int plane, int decay) {
  Dot& dot = consumers.emplace_back(Dot{kernel.code[id], plane, decay});
  if (!is_flat()) {
    dot.right.emplace(kernel, id, 1, micro);
    return;
  }
  TileKernel& loops = dot.loops.emplace(loops_for(kernel, id, strip_axis));
  const std::array sums = {strip_axis, last_bit(dot.instruction.columns)};
  ir::Instruction product = dot.instruction;
  product.inputs = {loops.load(0, std::array{strip_axis, column_axis}, dtype), loops.copy(product.inputs[1]),
                    no_value};
  const ValueId added = loops.append(product);
  ValueId carried = loops.load(1, sums, dtype);
  if (decay >= 0)
    carried = loops.compute(OpCode::multiply, carried, loops.load(2, std::array{strip_axis}, dtype));
  loops.store(1, sums, loops.compute(OpCode::add, carried, added), dtype);
}

// The consumers' inputs overwrite the producers' planes, so that a strip takes little of the cache.
void ChainParts::write_body(const ir::Kernel& kernel) {
  ir::Values in_planes;
  ir::Values in_columns = chain.statistics;
  for (const ValueId id : chain.consumers) {
    const ValueId decay = kernel.code[id].inputs[ir::Instruction::decay];
    add_consumer(kernel, id, enlist(in_planes, kernel.code[id].inputs[0]),
                 decay == no_value ? -1 : enlist(in_columns, decay));
  }
  plane_count = static_cast<int>(std::max(producers.size(), in_planes.size()));
  column_count = static_cast<int>(in_columns.size());

  const std::array plane = {strip_axis, column_axis};
  const std::array column = {strip_axis};
  ir::Values before(kernel.code.size(), no_value);
  for (const ValueId id : chain.body) {
    const ir::Instruction& step = kernel.code[id];
    if (step.step == Step::dot) {
      body.substitute(id, body.load(enlist(chain.producers, id), plane, dtype));
    } else if (step.step == Step::reduce) {
      ValueId carried = before[id] = body.load(plane_count + enlist(in_columns, id), column, dtype);
      const ValueId decay = step.inputs[ir::Instruction::decay];
      if (decay != no_value) carried = body.compute(OpCode::multiply, carried, body.copy(decay));
      body.substitute(id, body.compute(step.op, carried, body.copy(id)));
    } else if (step.step == Step::running || step.step == Step::previous) {
      body.substitute(id, step.step == Step::running ? body.copy(step.inputs[0]) : before[step.inputs[0]]);
    } else {
      body.copy(id);
    }
  }
  for (int i = 0; i < std::ssize(in_planes); ++i) body.store(i, plane, body.copy(in_planes[i]), dtype);
  for (int i = 0; i < column_count; ++i) body.store(plane_count + i, column, body.copy(in_columns[i]), dtype);
  body.bound_rows(kernel.row_bound);
  body.options = {.overruns = true, .is_hot = !is_flat()};
}

void ChainParts::add_ending(const ir::Kernel& kernel, const ir::Chain::Ending& ending) {
  const int consumer = ending.consumer == no_value ? -1 : enlist(chain.consumers, ending.consumer);
  std::vector axes = {consumer >= 0 && folds_rows(consumers[consumer]) ? column_axis : strip_axis};
  if (consumer >= 0) axes.push_back(last_bit(consumers[consumer].instruction.columns));
  TileKernel stores(kernel, axes);
  if (consumer >= 0) stores.substitute(ending.consumer, stores.load(0, axes, dtype));
  for (int i = 0; i < std::ssize(chain.statistics); ++i) {
    stores.substitute(chain.statistics[i], stores.load(1 + i, std::array{strip_axis}, dtype));
  }
  stores.copy_stores(ending.stores);
  endings.push_back({consumer, std::move(stores)});
}

std::vector<TileKernel*> ChainParts::generated() {
  std::vector all = {&body, probe ? &*probe : nullptr};
  for (std::vector<Dot>* dots : {&producers, &consumers}) {
    for (Dot& dot : *dots) {
      all.push_back(dot.left ? dot.left->prologue() : nullptr);
      all.push_back(dot.right ? dot.right->prologue() : nullptr);
      all.push_back(dot.loops ? &*dot.loops : nullptr);
    }
  }
  for (Ending& ending : endings) all.push_back(&ending.kernel);
  std::erase(all, nullptr);
  return all;
}

}  // namespace frit::devices::cpu
