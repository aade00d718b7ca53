#include "tests/trials/random_program.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include <frit/frit.h>

#include "ir/bits.h"
#include "ir/layout.h"
#include "ir/op_table.h"

namespace frit::trials {
namespace {

constexpr std::int64_t max_elements = 20'000;

class Program {
 public:
  Program(const RandomProgram& options, const RandomProgram::Input& input)
      : options_(options), input_(input), random_(options.seed) {}

  void run(const RandomProgram::Output& output, const std::vector<Stream>& streams) {
    usual_dtype_ = chance(60) ? DType::f32 : all_dtypes[below(all_dtypes.size())];
    pool_ = {fresh(random_shape(), usual_dtype_), fresh(random_shape(), usual_dtype_)};
    int stream = 0;
    for (int i = 0; i < options_.steps; ++i) {
      if (chance(15)) stream = below(std::ssize(streams));
      const StreamGuard guard(streams[stream]);
      step();
      while (pool_.size() > 2 && chance(45)) pool_.erase(pool_.begin() + below(pool_.size() - 1));
      if (chance(3)) client().flush_queue();
      if (chance(2)) output(pick());
    }
    for (const Tensor& tensor : pool_) output(tensor);
  }

 private:
  // Each choice takes one number whatever its range, so that other sizes leave the later choices alone.
  int below(std::int64_t limit) { return static_cast<int>((random_() % 1024) * limit / 1024); }
  bool chance(int percent) { return below(100) < percent; }
  std::int64_t random_size() { return chance(8) ? 1 : options_.sizes[below(3)]; }

  Dims random_shape() {
    Dims shape;
    for (int rank = 1 + below(3); rank > 0; --rank) shape.push_back(random_size());
    return ir::checked_count(shape) <= max_elements ? shape : Dims{shape[0]};
  }

  Tensor fresh(const Dims& shape, DType dtype) { return input_(shape, dtype, below(1000)); }

  /// Recent results are likelier, which makes chains.
  Tensor pick() {
    Tensor x = pool_[chance(60) ? pool_.size() - 1 : below(std::ssize(pool_))];
    while (chance(25)) x = view_of(x);
    return x;
  }

  Tensor view_of(const Tensor& x) {
    if (x.rank() == 0 || x.rank() > 4 || x.element_count() == 0) return x;
    const int axis = below(x.rank());
    const std::int64_t size = x.size(axis);
    const std::int64_t other = random_size();
    const std::int64_t start = below(size);
    const bool has_room = x.element_count() * std::max(other, size) <= max_elements;
    switch (below(10)) {
      case 0: return transpose(x, axis, below(x.rank()));
      case 1: return flip(x, axis);
      case 2: return slice(x, axis, start, chance(4) ? start : to_end, 1 + below(2));
      case 3: return slice(x, axis, 0, start + 1);
      case 4: return select(x, axis, start);
      case 5: return reshape(x, {-1});
      case 6: return x.element_count() % other == 0 ? reshape(x, {other, -1}) : x;
      case 7: return has_room ? unfold(x, axis, start + 1, 1 + below(2)) : x;
      case 8:
        return is_integer(x.dtype())
                   ? bit_cast(x, static_cast<DType>(((static_cast<int>(x.dtype()) + 3) % 8) + 1))
                   : x;
      default: {
        Dims shape = x.shape();
        shape.insert(axis, other);
        return has_room ? expand(unsqueeze(x, axis), shape) : x;
      }
    }
  }

  /// Something that broadcasts to `shape`, from the pool if any view allows.
  Tensor partner(Dims shape, DType dtype) {
    if (chance(25) && !shape.empty()) shape[below(shape.size())] = 1;
    const std::int64_t count = ir::checked_count(shape);
    for (int attempt = 0; attempt < 3 && count > 0; ++attempt) {
      const Tensor x = pick();
      const std::int64_t spare = x.element_count() - count;
      if (spare < 0) continue;
      const std::int64_t start = below(spare + 1);
      return cast(x.shape() == shape ? x : reshape(slice(reshape(x, {-1}), 0, start, start + count), shape),
                  dtype);
    }
    return fresh(shape, dtype);
  }

  static Tensor whole(const Tensor& x) { return cast(fmod(cast(x, DType::i32), 5), x.dtype()); }

  /// A tensor of a dtype that the op takes.
  Tensor operand_for(const ir::OpInfo& info) {
    const Tensor x = pick();
    DType dtype = chance(80) ? usual_dtype_ : x.dtype();
    while (!info.dtypes.contains(dtype)) dtype = all_dtypes[below(all_dtypes.size())];
    return cast(x, dtype);
  }

  GlobalFusionClient client() const { return GlobalFusionClient::of(pool_[0]); }
  Tensor apply(const OperationIr& op) const { return client().register_op(Stream::current(), op); }

  const ir::OpInfo& pick_op() {
    constexpr std::array usual = {OpCode::add,        OpCode::multiply,   OpCode::subtract, OpCode::where,
                                  OpCode::reduce_sum, OpCode::reduce_max, OpCode::contract, OpCode::cast};
    return chance(60) ? ir::info_of(usual[below(usual.size())]) : ir::op_table[below(ir::op_table.size())];
  }

  void step() {
    if (chance(15)) {
      write_in_place();
      return;
    }
    if (chance(16)) {
      constexpr std::array forms = {&Program::join,  &Program::join,  &Program::pad_out,   &Program::pad_out,
                                    &Program::chain, &Program::chain, &Program::update_all};
      const auto form = forms[below(forms.size())];
      const Tensor x = pick();
      if (x.rank() > 0 && x.rank() < 5 && x.element_count() > 0 && x.element_count() < max_elements / 4)
        (this->*form)(x);
      return;
    }
    const ir::OpInfo& info = pick_op();
    const Tensor x = operand_for(info);
    if (info.kind == ir::OpKind::iota) {
      pool_.push_back(apply({.code = info.code, .shape = &x.shape()}));
    } else if (info.kind == ir::OpKind::elementwise) {
      pool_.push_back(elementwise(info, x));
    } else if (info.kind == ir::OpKind::sort) {
      if (x.rank() > 0) pool_.push_back(sorted(x));
    } else if (info.kind == ir::OpKind::offset) {
      const std::int64_t size = random_size();
      pool_.push_back(index_offset(remainder(x, 2 * size) - size, size, below(7) - 3));
    } else if (info.kind == ir::OpKind::segments) {
      if (x.rank() > 0 && x.rank() < 6) pool_.push_back(segments(info, x));
    } else if (x.rank() > 0 && x.rank() < 6 && (x.element_count() > 0 || info.code == OpCode::reduce_sum)) {
      pool_.push_back(info.typing == ir::Typing::indexed ? indexed(info, x) : fold(info, x));
    }
  }

  Tensor elementwise(const ir::OpInfo& info, const Tensor& x) {
    if (info.code == OpCode::cast) {
      return apply({.inputs = {x}, .dtype = all_dtypes[below(all_dtypes.size())]});
    }
    const bool is_inexact = is_float(x.dtype()) && (info.is_transcendental() || info.code == OpCode::power);
    std::array<Tensor, 3> tensors = {x};
    OperationIr op = {info.code};
    for (int i = 0; i < info.arity; ++i) {
      if (i > 0) tensors[i] = partner(x.shape(), x.dtype());
      if (is_inexact) tensors[i] = whole(tensors[i]);
      op.inputs[i] = tensors[i];
    }
    if (info.arity > 1 && chance(30)) op.inputs[info.arity - 1] = below(7) - 3;
    if (info.code == OpCode::where) tensors[0] = x > 0;
    return is_inexact ? cast(round(cast(apply(op), DType::f32) * 7.3) + 0, x.dtype()) : apply(op);
  }

  /// Terms that give the same result in any order.
  static Tensor exact_terms(const ir::OpInfo& info, const Tensor& x) {
    if (!is_float(x.dtype()) || !info.accumulates()) return x;
    return info.combiner == OpCode::add ? whole(x) : sign(x);
  }

  Tensor segments(const ir::OpInfo& info, const Tensor& x) {
    const int axis = below(x.rank());
    const std::int64_t count = x.element_count() < max_elements / 8 ? random_size() - 1 : 1;
    const Tensor cuts = remainder(partner({count}, DType::i32), x.size(axis) + 3) - 1;
    return apply({.code = info.code,
                  .inputs = {exact_terms(info, x), chance(70) ? sort(cuts) : cuts},
                  .axes = 1U << axis});
  }

  Tensor fold(const ir::OpInfo& info, const Tensor& input) {
    const Tensor x = exact_terms(info, input);
    const int axis = chance(50) ? x.rank() - 1 : below(x.rank());
    std::uint32_t axes = 1U << axis;
    if (info.kind != ir::OpKind::scan && chance(25)) axes |= 1U << below(x.rank());
    if (info.kind == ir::OpKind::contract) {
      Dims shape = x.shape();
      if (x.rank() > 1) shape[(axis + 1) % x.rank()] = 1;
      shape.insert(0, x.element_count() < max_elements / 8 ? random_size() : 1);
      // Adding 0 hides the sign of a zero, which depends on the order of a sum.
      return apply({.code = info.code, .inputs = {x, whole(partner(shape, x.dtype()))}, .axes = axes << 1}) +
             0;
    }
    const bool comes_back = chance(50);
    const Tensor folded = apply({.code = info.code, .inputs = {x}, .axes = axes, .keep_dims = comes_back});
    return comes_back ? maximum(input, folded) : folded;
  }

  Tensor sorted(const Tensor& keys) {
    const int axis = below(keys.rank());
    Dims shape = keys.shape();
    if (chance(50)) shape[axis] = below(shape[axis] + 1);
    return apply({.code = OpCode::argsort, .inputs = {keys}, .shape = &shape, .axes = 1U << axis});
  }

  Tensor indexed(const ir::OpInfo& info, const Tensor& x) {
    const int axis = below(x.rank());
    Dims shape = x.shape();
    shape[axis] = x.element_count() < max_elements / 8 ? random_size() : 1;
    const Tensor index = remainder(partner(shape, DType::i32), x.size(axis));
    if (info.kind == ir::OpKind::gather) return gather(x, axis, index);
    const Tensor destination = ir::may_overlap_itself(x.layout()) ? clone(x) : x;
    shape[axis] = index.size(axis);
    return apply({.code = info.code,
                  .inputs = {partner(shape, x.dtype()), index},
                  .destination = &destination,
                  .axes = 1U << axis});
  }

  /// Half of the assembled tensors are read at once and dropped, so that they need never be whole.
  void keep_or_read(const Tensor& assembled) {
    pool_.push_back(chance(50) ? assembled : maximum(chance(50) ? assembled : view_of(assembled), 0));
  }

  void join(const Tensor& x) {
    const int axis = below(x.rank());
    std::vector<Tensor> pieces = {x};
    for (int more = 1 + below(3); more > 0; --more) {
      const Tensor piece = expand(partner(x.shape(), x.dtype()), x.shape());
      pieces.push_back(chance(50) ? piece : minimum(piece, x));
    }
    if (chance(25)) return keep_or_read(stack(pieces, below(x.rank() + 1)));
    for (Tensor& piece : pieces) piece = slice(piece, axis, chance(50) ? below(x.size(axis)) : 0);
    keep_or_read(concatenate(pieces, axis));
  }

  void pad_out(const Tensor& x) {
    Dims before;
    Dims after;
    for (int axes = 1 + below(std::min(x.rank(), 2)); axes > 0; --axes) {
      before.push_back(below(4) - 1);
      after.push_back(below(3));
    }
    keep_or_read(pad(x, before, after, below(2)));
  }

  /// Products of products. The scores are far enough apart for each weight of a softmax to be 0 or 1.
  void chain(const Tensor& x) {
    const DType dtype = chance(80) ? DType::f32 : DType::f64;
    const std::int64_t batches = chance(50) ? 1 : 2;
    const std::int64_t rows = std::min<std::int64_t>(2 * random_size(), 70) - below(2);
    const std::int64_t columns = 2 * random_size();
    const auto matrix = [&](std::int64_t height, std::int64_t width) {
      const Dims shape = {batches, height, width};
      return expand(whole(partner(shape, dtype)), shape);
    };
    const Tensor queries = matrix(rows, 2);
    Tensor plane = matmul(queries, matrix(2, columns)) * 1024;
    const bool has_softmax = chance(60);
    if (chance(60)) {
      const Tensor mask = chance(50) ? matrix(rows, columns) > 0
                                     : tril(ones({rows, columns}, DType::boolean, x.device()), below(5) - 2);
      plane = where(mask, plane, has_softmax && chance(80) ? -std::numeric_limits<double>::infinity() : 0);
    }
    const Tensor values = matrix(columns, 3);
    if (!has_softmax) {
      pool_.push_back(matmul(plane, values) + 0);
      if (chance(60)) pool_.push_back(matmul(transpose(plane), queries) + 0);
      return;
    }
    const Tensor weights = exp(plane - max(plane, -1, true));
    const Tensor total = sum(weights, -1, true);
    pool_.push_back(round(matmul(weights / total, values) * total) + 0);
    if (chance(30)) pool_.push_back(total);
  }

  /// The same op on several tensors, which may overlap.
  void update_all(const Tensor& first) {
    const bool is_in_place = chance(50);
    for (const Tensor& x : {first, pick(), pick(), view_of(first)}) {
      if (is_in_place && !ir::may_overlap_itself(x.layout())) {
        apply({.code = OpCode::maximum, .inputs = {x, below(2)}, .destination = &x});
      } else {
        pool_.push_back(apply({.code = OpCode::minimum, .inputs = {x, below(2)}}));
      }
    }
  }

  void write_in_place() {
    const Tensor destination = pick();
    if (ir::may_overlap_itself(destination.layout())) return;
    const Tensor source = partner(destination.shape(), destination.dtype());
    if (chance(50)) {
      assign(destination, source);
    } else {
      apply({.code = OpCode::maximum, .inputs = {destination, source}, .destination = &destination});
    }
  }

  RandomProgram options_;
  const RandomProgram::Input& input_;
  std::mt19937_64 random_;
  DType usual_dtype_ = DType::f32;
  std::vector<Tensor> pool_;
};

double float_at(const HostData& data, std::size_t byte) {
  ir::Word bits = 0;
  std::memcpy(&bits, &data.bytes[byte], size_of(data.dtype));
  return ir::decode(bits, data.dtype).as<double>();
}

}  // namespace

void RandomProgram::queue(const Input& input, const Output& output,
                          const std::vector<Stream>& streams) const {
  Program(*this, input).run(output, streams);
}

bool are_same(const HostData& a, const HostData& b) {
  if (a.dtype != b.dtype || a.shape != b.shape) return false;
  if (a.bytes == b.bytes) return true;
  if (!is_float(a.dtype)) return false;
  for (std::size_t byte = 0; byte < a.bytes.size(); byte += size_of(a.dtype)) {
    const double x = float_at(a, byte);
    const double y = float_at(b, byte);
    if (x != y && !(std::isnan(x) && std::isnan(y))) return false;
  }
  return true;
}

}  // namespace frit::trials
