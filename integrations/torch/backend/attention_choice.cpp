// `scaled_dot_product_attention` asks the device whether to call its fused op or a chain of plain ones.

#include <ATen/Context.h>
#include <ATen/ExpandUtils.h>
#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>

#include "registration.h"

namespace torch_frit {
namespace {

/// Under `torch.compile`, the sizes may be symbols.
bool fits_fused_op(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                   const std::optional<at::Tensor>& mask, bool shares_heads) {
  for (const at::Tensor* operand : {&query, &key, &value}) {
    if (operand->dim() != 4 || operand->sym_numel() == 0 || operand->sym_size(0) != query.sym_size(0))
      return false;
  }
  const c10::SymIntArrayRef queries = query.sym_sizes();
  const c10::SymIntArrayRef keys = key.sym_sizes();
  const bool heads_fit = queries[1] == keys[1] || (shares_heads && queries[1] % keys[1] == 0);
  const std::array scores = {queries[0], queries[1], queries[2], keys[2]};
  return heads_fit && query.is_floating_point() && queries[3] == keys[3] && keys[1] == value.sym_size(1) &&
         keys[2] == value.sym_size(2) && (!mask || at::is_expandable_to(mask->sym_sizes(), scores));
}

std::int64_t choose(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                    const std::optional<at::Tensor>& mask, double dropout, bool is_causal,
                    std::optional<double> /*scale*/, bool shares_heads) {
  const bool is_fused = at::globalContext().userEnabledOverrideableSDP() && dropout == 0 &&
                        !(mask && is_causal) && fits_fused_op(query, key, value, mask, shares_heads);
  return static_cast<std::int64_t>(is_fused ? at::SDPBackend::overrideable : at::SDPBackend::math);
}

}  // namespace

void register_attention_choice() { at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(choose); }

}  // namespace torch_frit
