// Frit's linker of code objects, from the standard input to the standard output.

#include <iostream>
#include <iterator>

#include "devices/codegen/code_object.h"

int main() {
  try {
    std::cout << frit::codegen::link_code_object(std::string(std::istreambuf_iterator<char>(std::cin), {}));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
