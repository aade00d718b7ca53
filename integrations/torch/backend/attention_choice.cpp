// `scaled_dot_product_attention` asks the device whether to call its fused op or a chain of plain ones.

#include <ATen/Context.h>
#include <ATen/ExpandUtils.h>
#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>

#include "registration.h"

namespace torch_frit {
namespace {

bool fits_fused_op(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                   const std::optional<at::Tensor>& mask, bool shares_heads) {
  for (const at::Tensor* operand : {&query, &key, &value}) {
    if (operand->dim() != 4 || operand->numel() == 0 || operand->size(0) != query.size(0)) return false;
  }
  const bool heads_fit = query.size(1) == key.size(1) || (shares_heads && query.size(1) % key.size(1) == 0);
  return heads_fit && query.is_floating_point() && query.size(3) == key.size(3) &&
         key.sizes().slice(0, 3) == value.sizes().slice(0, 3) &&
         (!mask ||
          at::is_expandable_to(mask->sizes(), {query.size(0), query.size(1), query.size(2), key.size(2)}));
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
