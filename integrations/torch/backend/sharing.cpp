#include "sharing.h"

#include <atomic>

#include <ATen/DLConvertor.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch_frit/torch_frit.h>

#include "call.h"
#include "devices.h"
#include "storage.h"
#include "tensors.h"

namespace torch_frit {
namespace {

c10::Device native_device(frit::Device hardware) {
  if (hardware.type == frit::DeviceType::cpu) return c10::DeviceType::CPU;
  // Torch for ROCm calls its GPUs `cuda` too.
  return {hardware.type == frit::DeviceType::xpu ? c10::DeviceType::XPU : c10::DeviceType::CUDA,
          static_cast<c10::DeviceIndex>(hardware.index)};
}

std::atomic<std::int64_t> shared_blocks = 0;  ///< On any GPU.

/// The other side may have used any stream.
void wait_for_native(c10::Device native) {
  c10::impl::VirtualGuardImpl(native.type()).synchronizeDevice(native.index());
}

/// Counts a block of a GPU as shared for as long as it lives. Its owner may reuse the block at once after
/// that.
std::shared_ptr<void> share(c10::Device native) {
  if (native.is_cpu()) return nullptr;
  TORCH_CHECK(!native.is_xpu(),
              "cannot share the memory of an XPU with torch, which has a Level Zero context of "
              "its own: copy it with to()");
  ++shared_blocks;
  return {nullptr, [native](void* /*none*/) {
            try {
              wait_for_native(native);
            } catch (const c10::Error& error) {
              TORCH_WARN("could not wait for the users of shared memory: ", error.what_without_backtrace());
            }
            --shared_blocks;
          }};
}

void require_plain(const at::Tensor& tensor) {
  TORCH_CHECK(
      !tensor.is_conj() && !tensor.is_neg(),
      "cannot share a tensor with a pending conjugation or negation: call resolve_conj() or resolve_neg()");
}

}  // namespace

at::Tensor lend(const at::Tensor& tensor) {
  require_plain(tensor);
  const frit::GlobalFusionClient client = client_of(tensor.device());
  const frit::Tensor bytes = bytes_of(tensor);
  const c10::Device native = native_device(client.device());
  return at::for_blob(call_frit([&] { return client.resolve_tensor_int(bytes); }).data<void>(),
                      tensor.sizes())
      .strides(tensor.strides())
      .deleter(
          [owner = bytes.handle(), sharing = share(native)](void* /*data*/) mutable { sharing = nullptr; })
      .options(tensor.options().device(native))
      .target_device(native)
      .make_tensor();
}

at::Tensor adopt(const at::Tensor& native) {
  require_plain(native);
  const std::vector<frit::Device>& hardware = all_hardware();
  const auto found = std::ranges::find(hardware, native.device(), native_device);
  TORCH_CHECK(found != hardware.end(), "cannot share memory on ", native.device(),
              " with frit, which runs on ", frit::name_of(hardware[0].type), ": copy it with to('frit')");
  TORCH_CHECK(reinterpret_cast<std::uintptr_t>(native.const_data_ptr()) % native.itemsize() == 0,
              "cannot share memory that is not aligned for its dtype");
  const std::shared_ptr<void> sharing = share(native.device());
  if (!native.is_cpu()) wait_for_native(native.device());
  const c10::Device device(device_type, static_cast<c10::DeviceIndex>(found - hardware.begin()));
  const c10::Storage storage = storage_from(
      client_of(device).register_tensor_handle({native.mutable_data_ptr(), byte_span(native),
                                                [owner = native.storage(), sharing](void* /*data*/) {}}),
      device);
  storage.unsafeGetStorageImpl()->set_resizable(false);
  return at::empty({0}, native.options().device(device)).set_(storage, 0, native.sizes(), native.strides());
}

void wait_for_sharers(frit::Device hardware) {
  if (shared_blocks > 0) wait_for_native(native_device(hardware));
}

DLManagedTensor* to_dlpack(const at::Tensor& tensor) { return at::toDLPack(lend(tensor)); }

at::Tensor from_dlpack(DLManagedTensor* source) {
  initialize();
  return adopt(at::fromDLPack(source));
}

}  // namespace torch_frit
