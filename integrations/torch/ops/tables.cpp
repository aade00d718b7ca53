#include "tables.h"

#include <algorithm>
#include <deque>
#include <string>

namespace torch_frit::ops {
namespace {

struct Linear {
  std::string_view names;
  std::initializer_list<int> positions;
};

/// The overloads that treat the two parts of complex arguments alike, and where they take them.
const std::initializer_list<Linear> linear_ops = {
    {"neg nan_to_num zero_ sum sum.dim_IntList mean mean.dim cumsum trace tril triu flip roll repeat cat "
     "narrow_copy "
     "gather index_select index.Tensor take masked_select reflection_pad1d reflection_pad2d reflection_pad3d "
     "replication_pad1d replication_pad2d replication_pad3d pixel_shuffle pixel_unshuffle channel_shuffle "
     "im2col col2im unfold_backward",
     {0}},
    {"fill_.Scalar fill_.Tensor", {0, 1}},
    {"constant_pad_nd masked_fill.Scalar masked_fill.Tensor masked_scatter_ put_ _index_put_impl_", {0, 2}},
    {"scatter.src scatter.value scatter_add index_copy index_add index_fill_.int_Scalar "
     "index_fill_.int_Tensor",
     {0, 3}},
    {"where.self", {1, 2}},
};

bool lists(std::string_view names, std::string_view name) {
  return (' ' + std::string(names) + ' ').find(' ' + std::string(name) + ' ') != std::string::npos;
}

}  // namespace

const Table& all_lowerings() {
  // Never destroyed: kernels point into it, and may run while the process exits.
  static const Table* const rows = [] {
    auto* all = new Table;
    for (const auto table :
         {activation_ops, arithmetic_ops, comparison_ops, creation_ops,      embedding_ops,  function_ops,
          gather_ops,     joining_ops,    loss_ops,       normalization_ops, optimizer_ops,  patch_ops,
          pooling_ops,    random_ops,     recurrent_ops,  reduction_ops,     resampling_ops, sampling_ops,
          scatter_ops,    sorting_ops,    special_ops}) {
      for (const Lowering& row : table()) all->push_back(row);
    }
    for (const auto& [table, kind] : {std::pair(&attention_ops, Products::matmul),
                                      {&linalg_ops, Products::matmul},
                                      {&convolution_ops, Products::convolution}}) {
      for (const Lowering& row : table()) all->push_back(row.multiplying(kind));
    }
    return all;
  }();
  return *rows;
}

const Lowering* complex_lowering(std::string_view name, const Lowering& real) {
  static const auto* const rows = new Table(complex_ops());
  static auto* const derived = new std::deque<Lowering>;
  for (const auto& [names, positions] : linear_ops) {
    if (lists(names, name)) return &derived->emplace_back(real.by_parts(positions));
  }
  const auto own = std::ranges::find_if(*rows, [&](const Lowering& row) { return lists(row.names(), name); });
  return own != rows->end() ? &*own : nullptr;
}

}  // namespace torch_frit::ops
