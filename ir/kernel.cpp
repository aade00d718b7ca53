#include "ir/kernel.h"

#include <span>

#include "support/hash.h"

namespace frit::ir {

std::size_t KernelHash::operator()(const Kernel& kernel) const {
  const std::array header = {static_cast<int>(kernel.form),
                             kernel.outer_rank,
                             kernel.inner_rank,
                             kernel.row_bound,
                             kernel.width_bound,
                             kernel.max_parts};
  return mix(mix(hash_bytes(std::span(kernel.code)), hash_bytes(std::span(kernel.accesses))),
             hash_bytes(std::span<const int>(header)));
}

}  // namespace frit::ir
