#pragma once

#include "lowering.h"

// Each is in the file of its name.

namespace torch_frit::ops {

Table activation_ops();
Table arithmetic_ops();
Table attention_ops();
Table comparison_ops();
Table convolution_ops();
Table creation_ops();
Table embedding_ops();
Table function_ops();
Table gather_ops();
Table joining_ops();
Table linalg_ops();
Table loss_ops();
Table normalization_ops();
Table optimizer_ops();
Table patch_ops();
Table pooling_ops();
Table random_ops();
Table recurrent_ops();
Table reduction_ops();
Table resampling_ops();
Table sampling_ops();
Table scatter_ops();
Table sorting_ops();
Table special_ops();

/// For complex inputs, in complex_ops.cpp. Each of their overloads has a row in one of the above too.
Table complex_ops();

}  // namespace torch_frit::ops
