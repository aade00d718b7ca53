#pragma once

namespace frit::test {

/// `--thin N`: the op matrix and the random programs run one in N of their usual cases, for a device on which
/// kernels compile slowly.
int thinning();

}  // namespace frit::test
