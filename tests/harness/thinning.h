#pragma once

namespace frit::test {

/// `--thin N`: the op matrix runs one in N of its usual cases, for a device on which
/// kernels compile slowly.
int thinning();

}  // namespace frit::test
