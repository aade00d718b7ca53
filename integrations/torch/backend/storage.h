#pragma once

#include <c10/core/Storage.h>
#include <frit/tensor_handle.h>

namespace torch_frit {

c10::Allocator* device_allocator();

c10::Storage storage_from(frit::TensorHandle handle, c10::Device device);

/// Keeps the bytes that both sizes hold.
void resize_storage(const c10::Storage& storage, std::size_t bytes);

}  // namespace torch_frit
