// Autocast with the CPU's policy: whatever op it casts there is cast in the same way here.

#include <array>

#include <ATen/autocast_mode.h>

#include "devices.h"
#include "library.h"
#include "registration.h"

namespace torch_frit {
namespace {

constexpr c10::DispatchKey autocast_key = c10::DispatchKey::AutocastPrivateUse1;

enum class Policy : std::uint8_t { narrow, widest_given, f32 };

Policy policy_for(std::string_view name) {
  constexpr auto narrowed = std::to_array<std::string_view>({"_addmm_activation",
                                                             "_convolution",
                                                             "_native_multi_head_attention",
                                                             "addbmm",
                                                             "addmm",
                                                             "baddbmm",
                                                             "bmm",
                                                             "conv1d",
                                                             "conv2d",
                                                             "conv3d",
                                                             "conv_tbc",
                                                             "conv_transpose1d",
                                                             "conv_transpose2d",
                                                             "conv_transpose3d",
                                                             "linalg_vecdot",
                                                             "linear",
                                                             "matmul",
                                                             "mm",
                                                             "prelu",
                                                             "scaled_dot_product_attention"});
  name.remove_prefix(name.rfind(':') + 1);
  if (std::ranges::count(narrowed, name) != 0) return Policy::narrow;
  return name == "cat" || name == "stack" || name == "index_copy" ? Policy::widest_given : Policy::f32;
}

bool has_f32(const c10::IValue& value) {
  if (value.isTensorList()) return std::ranges::any_of(value.toListRef(), has_f32);
  return value.isTensor() && value.toTensor().defined() && value.toTensor().scalar_type() == at::kFloat;
}

class Autocast final : public c10::OperatorKernel {
 public:
  explicit Autocast(Policy policy) : policy_(policy) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) const {
    const c10::impl::ExcludeDispatchKeyGuard guard(autocast_key);
    const auto arguments = std::span(*stack).last(op.schema().arguments().size());
    const bool is_f32 = policy_ == Policy::f32 ||
                        (policy_ == Policy::widest_given && std::ranges::any_of(arguments, has_f32));
    const c10::ScalarType type = is_f32 ? at::kFloat : at::autocast::get_autocast_dtype(device_type);
    for (c10::IValue& value : arguments) {
      if (value.isTensor()) {
        value = at::autocast::cached_cast(type, value.toTensor(), device_type);
      } else if (value.isTensorList()) {
        const std::vector<at::Tensor> tensors = value.toTensorVector();
        value = at::autocast::cached_cast(type, at::TensorList(tensors), device_type);
      }
    }
    op.callBoxed(stack);
  }

 private:
  Policy policy_;
};

}  // namespace

void register_autocast() {
  new_library("_", autocast_key).fallback(torch::CppFunction::makeFallthrough());
  torch::Library& library = new_library("aten", autocast_key);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name :
       dispatcher.getRegistrationsForDispatchKey(c10::DispatchKey::AutocastCPU)) {
    if (!name.name.starts_with("aten::")) continue;
    library.impl(c10::toString(name).c_str(),
                 torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Autocast>(policy_for(name.name))));
  }
  at::autocast::set_autocast_dtype(device_type, at::kBFloat16);
}

}  // namespace torch_frit
