#pragma once

#include <ATen/core/Tensor.h>
#include <frit/device.h>

// The same memory as a tensor on frit, and as one on torch's own device for that hardware. DLPack goes
// through these, so that torch does the rest.

namespace torch_frit {

/// Computes the tensor first.
at::Tensor lend(const at::Tensor& tensor);

/// Waits for the device of `native` first.
at::Tensor adopt(const at::Tensor& native);

/// While any memory is shared, waits for all that others have queued on the hardware.
void wait_for_sharers(frit::Device hardware);

}  // namespace torch_frit
