#pragma once

#include <string>

// NVTX, which does nothing unless a tool is attached, or if Frit was built without its header.

namespace frit::nvtx {

bool has_tool();
void mark(const std::string& name);
void push(const std::string& name);
void pop();

class Scope {
 public:
  explicit Scope(const std::string& name) { push(name); }
  ~Scope() { pop(); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
};

}  // namespace frit::nvtx
