#include "tables.h"

namespace torch_frit::ops {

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

}  // namespace torch_frit::ops
