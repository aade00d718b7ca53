#pragma once

#include <ATen/core/TensorBase.h>

#include "../ops/host_values.h"

// Follows the integers that came from the host through torch's storages.

namespace torch_frit {

/// Null unless the tensor is on the device, and holds such integers.
ops::Origin origin_of(const at::TensorBase& tensor);

/// Says what has been written to a tensor on the device. Null stands for values that the device computed.
void note_write(const at::TensorBase& destination, ops::Origin written);

/// `host` is dense, and has the destination's dtype.
void note_upload(const at::TensorBase& destination, const at::TensorBase& host);

}  // namespace torch_frit
