#include "runtime/inspection/verifier.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <fmt/core.h>

#include "ir/print.h"
#include "runtime/reference_runner.h"

namespace frit::runtime {
namespace {

/// Relative to an element plus the typical element: room for a long sum, and far below a wrong one.
double tolerance_of(DType dtype, Precision precision) {
  if (dtype == DType::f32 && precision != Precision::exact)
    dtype = precision == Precision::bf16 ? DType::bf16 : DType::f16;
  if (is_half(dtype)) return dtype == DType::f16 ? 1e-2 : 5e-2;
  return dtype == DType::f32 ? 1e-3 : 1e-9;
}

std::vector<std::int64_t> byte_offsets(const Layout& layout, DType dtype) {
  std::vector<std::int64_t> offsets = {layout.offset * size_of(dtype)};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    std::vector<std::int64_t> finer;
    for (const std::int64_t offset : offsets) {
      for (std::int64_t i = 0; i < layout.sizes[axis]; ++i) {
        finer.push_back(offset + (i * layout.strides[axis] * size_of(dtype)));
      }
    }
    offsets = std::move(finer);
  }
  return offsets;
}

}  // namespace

Verifier::Verifier(const BoundPlan& run, devices::Backend& backend)
    : run_(run),
      backend_(backend),
      slots_(download_slots(run.window, run.batch.storages, backend, run.rail)) {}

void Verifier::keep_results(int launch) {
  for (const auto [op, block] : run_.plan.launches[launch].results) {
    ir::HostStorage storage(run_.window.bytes_of(run_.window.ops[op].result.slot));
    backend_.download(run_.rail, storage,
                      reinterpret_cast<const void*>(run_.bases[fusion::Plan::first_block_base + block]));
    results_[op] = {launch, std::move(storage)};
  }
}

std::optional<Verifier::Difference> Verifier::first_difference() {
  std::optional<Difference> first;
  for (int op = 0; op < run_.window.op_count(); ++op) {
    // After a bad index, values mean nothing.
    if (ir::interpret(run_.window, run_.window.ops[op], slots_)) break;
    const auto result = results_.find(op);
    if (result == results_.end()) continue;
    const auto difference = compare_and_adopt(op, result->second.storage);
    if (difference && (!first || result->second.launch < first->launch)) {
      first = {result->second.launch, *difference};
    }
  }
  return first;
}

std::optional<std::string> Verifier::compare_and_adopt(int op, const ir::HostStorage& computed) {
  const ir::OperandRecord& result = run_.window.ops[op].result;
  const DType dtype = result.dtype;
  ir::HostStorage& expected = slots_[result.slot];
  const std::vector<std::int64_t> offsets = byte_offsets(run_.window.layout_of(result), dtype);
  const auto bits = [&](const ir::HostStorage& storage, std::int64_t offset) {
    ir::Word word = 0;
    std::memcpy(&word, &storage[offset], size_of(dtype));
    return word;
  };
  const auto number = [&](ir::Word word) { return ir::decode(word, dtype).as<double>(); };

  double typical = 0;
  for (const std::int64_t offset : offsets) {
    const double value = number(bits(expected, offset));
    if (std::isfinite(value)) typical += std::abs(value) / static_cast<double>(offsets.size());
  }
  const Precision coarsest = std::ranges::max(run_.window.ops, {}, &ir::OpRecord::precision).precision;
  const auto agree = [&](ir::Word got, ir::Word wanted) {
    if (got == wanted || !is_float(dtype)) return got == wanted;
    if (!std::isfinite(number(wanted))) return std::isnan(number(wanted)) && std::isnan(number(got));
    return std::abs(number(got) - number(wanted)) <=
           tolerance_of(dtype, coarsest) * (std::abs(number(wanted)) + typical);
  };

  std::optional<std::string> difference;
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    const ir::Word got = bits(computed, offsets[i]);
    const ir::Word wanted = bits(expected, offsets[i]);
    if (!difference && !agree(got, wanted)) {
      difference = fmt::format("element {} of t{} is {}, but the reference gives {}", i, result.slot,
                               ir::element_text(got, dtype), ir::element_text(wanted, dtype));
    }
    std::memcpy(&expected[offsets[i]], &got, size_of(dtype));
  }
  return difference;
}

}  // namespace frit::runtime
