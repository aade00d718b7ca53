#pragma once

#include <vector>

#include "devices/cpu/point.h"

namespace frit::devices::cpu {

/// A pass's sums along a row. A carry after each run would cost a tenth of a light loop, so a few runs are
/// added up first.
class RowSums {
 public:
  explicit RowSums(codegen::Builder& builder) : builder_(builder), runs_(builder.index(0)) {}

  bool empty() const { return sums_.empty(); }

  /// The accumulator must be 0.
  void add(const codegen::Variable& accumulator) {
    const Value zero = accumulator.get();
    sums_.push_back({zero, accumulator, codegen::Variable(zero), codegen::Variable(zero)});
  }

  void end_run() const {
    for (const Sum& sum : sums_) {
      sum.recent.set(sum.recent.get() + sum.run.get());
      sum.run.set(sum.zero);
    }
    runs_.set(runs_.get() + 1);
    builder_.rarely(equal(runs_.get() & (runs_per_carry - 1), 0), [&] {
      for (const Sum& sum : sums_) {
        const codegen::CarriedSum carried = codegen::carry({sum.total.get(), sum.recent.get()});
        sum.total.set(carried.total);
        sum.recent.set(carried.run);
      }
    });
  }

  /// Leaves the whole sums in the accumulators, which may have taken a last few terms.
  void finish() const {
    for (const Sum& sum : sums_) sum.run.set(sum.total.get() + (sum.recent.get() + sum.run.get()));
  }

 private:
  static constexpr int runs_per_carry = 8;

  struct Sum {
    Value zero;
    codegen::Variable run;
    codegen::Variable recent;
    codegen::Variable total;
  };

  codegen::Builder& builder_;
  codegen::Variable runs_;
  std::vector<Sum> sums_;
};

}  // namespace frit::devices::cpu
