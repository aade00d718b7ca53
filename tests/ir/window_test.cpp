#include "ir/window.h"

#include <array>

#include "tests/harness/harness.h"

namespace frit::test {

TEST_CASE("a selection keeps its ops' numbers until it is cleared for another window", "[ir]") {
  ir::Window window;
  window.ops.resize(4);
  window = window.select(std::array{1, 3});
  CHECK(window.number_of(0) == 1);
  CHECK(window.select(std::array{1}).number_of(0) == 3);

  window.clear();
  window.ops.resize(2);
  CHECK(window.number_of(0) == 0);
}

}  // namespace frit::test
