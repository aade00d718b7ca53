// Every elementwise row of the op table, on every dtype that it takes. A new row needs no change here.

#include <array>
#include <cmath>
#include <iostream>

#include "ir/op_table.h"
#include "tests/devices/elements.h"
#include "tests/harness/thinning.h"

namespace frit::test {
namespace {

/// One op with its dtypes.
struct Cell {
  const ir::OpInfo* op;
  DType input;
  DType result;

  DType dtype_of_input(int index) const {
    return op->typing == ir::Typing::select && index == 0 ? DType::boolean : input;
  }

  Tensor run(const std::array<Operand, 3>& operands) const {
    const OperationIr operation = {.code = op->code, .inputs = operands};
    return op->code == OpCode::cast ? run_cast(operands[0], result)
                                    : client().register_op(Stream::current(), operation);
  }

  Tensor run(const std::vector<Tensor>& inputs) const { return run(operands_of(inputs)); }

  static std::array<Operand, 3> operands_of(const std::vector<Tensor>& inputs) {
    std::array<Operand, 3> operands;
    std::ranges::copy(inputs, operands.begin());
    return operands;
  }

  /// Both sides approximate these ops. accuracy_test.cpp holds the tight bounds.
  int allowed_steps() const {
    const bool approximate = op->is_transcendental() || (op->code == OpCode::power && is_float(input));
    if (!approximate) return 0;
    return is_half(input) ? 1 : 4;
  }
};

std::vector<Cell> all_cells() {
  std::vector<Cell> cells;
  for (const ir::OpInfo& op : ir::op_table) {
    for (const DType input : all_dtypes) {
      if (op.kind != ir::OpKind::elementwise || !op.dtypes.contains(input)) continue;
      if (op.typing == ir::Typing::convert) {
        for (const DType result : all_dtypes) cells.push_back({&op, input, result});
      } else {
        cells.push_back({&op, input, op.typing == ir::Typing::predicate ? DType::boolean : input});
      }
    }
  }
  return cells;
}

/// Runs `check` on one cell in `period`, or on all under `--full`. A period that shares no factor with the
/// number of dtypes moves through them from one op to the next.
void for_cells(std::size_t period, const std::function<void(const Cell&)>& check) {
  const std::vector<Cell> cells = all_cells();
  for (std::size_t index = 0; index < cells.size(); index += full() ? 1 : period * thinning()) {
    const Cell& cell = cells[index];
    CAPTURE(cell.op->name, name_of(cell.input), name_of(cell.result));
    check(cell);
  }
}

/// Every pair of edge values in the last two inputs, and then random ones.
std::vector<Tensor> inputs_for(const Cell& cell, std::int64_t stride = 1) {
  std::mt19937_64 random(static_cast<int>(cell.op->code));
  const Words edges = edge_words(cell.input);
  const int arity = cell.op->arity;
  const std::size_t edge_count = arity == 1 ? edges.size() : edges.size() * edges.size();
  std::vector<Tensor> inputs;
  for (int index = 0; index < arity; ++index) {
    const DType dtype = cell.dtype_of_input(index);
    Words words = random_words(dtype, static_cast<int>(edge_count) + (full() ? 4099 : 131), random);
    for (std::size_t i = 0; i < edge_count && index >= arity - 2; ++i) {
      words[i] = edges[index == arity - 1 ? i % edges.size() : i / edges.size()];
    }
    inputs.push_back(upload_words(words, dtype, stride));
  }
  return inputs;
}

Words evaluate(ExecutionMode mode, const std::function<Tensor()>& program) {
  const ModeGuard guard(mode);
  return read_words(program());
}

void check_agreement(ExecutionMode other, const Cell& cell, const std::function<Tensor()>& program) {
  const int steps = other == ExecutionMode::reference ? cell.allowed_steps() : 0;
  const std::string difference =
      first_difference(evaluate(ExecutionMode::fused, program), evaluate(other, program), cell.result, steps);
  CAPTURE(difference);
  CHECK(difference.empty());
}

void check_with_stride(const Cell& cell, std::int64_t stride) {
  const std::vector<Tensor> inputs = inputs_for(cell, stride);
  check_agreement(ExecutionMode::reference, cell, [&] { return cell.run(inputs); });
}

}  // namespace

TEST_CASE("every elementwise op agrees with the reference on contiguous tensors", "[device][op_matrix]") {
  for_cells(1, [](const Cell& cell) { check_with_stride(cell, 1); });
}

TEST_CASE("every elementwise op agrees with the reference on strided tensors", "[device][op_matrix]") {
  for_cells(7, [](const Cell& cell) { check_with_stride(cell, -3); });
}

TEST_CASE("every elementwise op agrees with the reference on scalar operands", "[device][op_matrix]") {
  for_cells(7, [](const Cell& cell) {
    const Words edges = edge_words(cell.input);
    const Tensor tensor = upload_words(edges, cell.input);
    std::mt19937_64 random(1);
    const DType first_dtype = cell.dtype_of_input(0);
    const Tensor first =
        upload_words(random_words(first_dtype, static_cast<int>(edges.size()), random), first_dtype);
    for (const ir::Word edge : edges) {
      const Scalar scalar = ir::decode(edge, cell.input);
      CAPTURE(describe(edge, cell.input));
      const auto check = [&](const std::array<Operand, 3>& operands) {
        check_agreement(ExecutionMode::reference, cell, [&] { return cell.run(operands); });
      };
      if (cell.op->arity == 1) {
        check_agreement(ExecutionMode::reference, cell, [&] {
          return client().register_op(Stream::current(),
                                      {.code = cell.op->code, .inputs = {scalar}, .dtype = cell.result});
        });
      } else if (cell.op->arity == 2) {
        check({tensor, scalar});
        check({scalar, tensor});
      } else {
        check({first, tensor, scalar});
        check({first, scalar, tensor});
      }
    }
  });
}

TEST_CASE("an element's result does not depend on its place or its neighbours", "[device][op_matrix]") {
  for_cells(11, [](const Cell& cell) {
    const std::vector<Tensor> inputs = inputs_for(cell);
    const Words together = read_words(cell.run(inputs));
    for (std::int64_t at = 0; at < std::ssize(together); at += 1 + (at / 4)) {
      std::vector<Tensor> elements;
      for (const Tensor& input : inputs) {
        elements.emplace_back(input.handle(), input.dtype(), Layout{.offset = at});
      }
      const std::string difference =
          first_difference(read_words(cell.run(elements)), {together[at]}, cell.result);
      CAPTURE(at, difference);
      CHECK(difference.empty());
    }
  });
}

// For `tools/dev arm-test`, which compares two processors. A NaN's bits are no part of a result.
TEST_CASE("print a digest of each op's results", "[.bits]") {
  for (const Cell& cell : all_cells()) {
    std::string results;
    for (const ir::Word word : read_words(cell.run(inputs_for(cell)))) {
      results += std::isnan(ir::decode(word, cell.result).as<double>()) ? "NaN " : std::to_string(word) + ' ';
    }
    std::cout << cell.op->name << ' ' << name_of(cell.input) << ' ' << name_of(cell.result) << ' '
              << std::hash<std::string>()(results) << '\n';
  }
}

// A multiply before the op and an add after it are what a compiler would contract, or leave unrounded.
TEST_CASE("an op gives the same bits fused with its neighbours and alone", "[device][op_matrix]") {
  for_cells(7, [](const Cell& cell) {
    const std::vector<Tensor> inputs = inputs_for(cell);
    check_agreement(ExecutionMode::op_by_op, cell, [&] {
      std::vector<Tensor> scaled = inputs;
      if (cell.input != DType::boolean) scaled.back() = run_op(OpCode::multiply, inputs.back(), 3);
      const Tensor result = cell.run(scaled);
      return cell.result == DType::boolean ? run_op(OpCode::bit_not, result) : run_op(OpCode::add, result, 1);
    });
  });
}

}  // namespace frit::test
