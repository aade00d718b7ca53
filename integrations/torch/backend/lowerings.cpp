// Finds the overloads that each row of the tables serves.

#include <map>
#include <set>
#include <sstream>

#include <ATen/core/dispatch/Dispatcher.h>

#include "kernel.h"
#include "library.h"
#include "registration.h"
#include "tensors.h"

namespace torch_frit {
namespace {

std::vector<c10::TypePtr> input_types(const c10::FunctionSchema& schema) {
  std::vector<c10::TypePtr> types;
  for (const c10::Argument& parameter : schema.arguments()) {
    if (!parameter.is_out()) types.push_back(parameter.type());
  }
  return types;
}

bool have_same_inputs(const c10::OperatorHandle& a, const c10::OperatorHandle& b) {
  return std::ranges::equal(
      input_types(a.schema()), input_types(b.schema()),
      [](const c10::TypePtr& left, const c10::TypePtr& right) { return *left == *right; });
}

/// Autograd differentiates such an op through the ops that it calls, so a kernel would cost it its gradient.
bool is_only_composite(const c10::OperatorHandle& op) {
  return op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
         !op.hasKernelForDispatchKey(c10::DispatchKey::CPU);
}

class Registrar {
 public:
  Registrar() {
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
      if (const auto op = dispatcher.findSchema(name)) overloads_.emplace(name.name, *op);
    }
  }

  /// Returns whether torch has the overload.
  bool add(const std::string& listed, const ops::Lowering& row) {
    const std::size_t dot = std::min(listed.find('.'), listed.size());
    const std::string base = "aten::" + listed.substr(0, dot);
    const auto op =
        c10::Dispatcher::singleton().findSchema({base, listed.substr(std::min(dot + 1, listed.size()))});
    if (!op || is_only_composite(*op)) return false;
    const ops::Lowering* complex = ops::complex_lowering(listed, row);
    add(*op, row, complex);
    if (base.ends_with('_') || input_types(op->schema()).size() < op->schema().arguments().size())
      return true;
    for (const std::string& name : {base, base + '_'}) {
      for (auto [variant, end] = overloads_.equal_range(name); variant != end; ++variant) {
        const c10::OperatorHandle& other = variant->second;
        if (other.schema().is_mutable() && have_same_inputs(*op, other) && !is_only_composite(other))
          add(other, row, complex);
      }
    }
    return true;
  }

 private:
  void add(const c10::OperatorHandle& op, const ops::Lowering& row, const ops::Lowering* complex) {
    const std::string name = c10::toString(op.operator_name());
    if (!added_.insert(name).second) return;
    library_.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunctor(
                                    std::make_unique<Kernel>(op.schema(), row, complex)));
  }

  torch::Library& library_ = new_library("aten", dispatch_key);
  std::multimap<std::string, c10::OperatorHandle> overloads_;
  std::set<std::string> added_;
};

}  // namespace

std::vector<std::string> register_lowerings() {
  Registrar registrar;
  std::vector<std::string> unknown;
  for (const ops::Lowering& row : ops::all_lowerings()) {
    std::istringstream names{std::string(row.names())};
    for (std::string name; names >> name;) {
      if (!registrar.add(name, row)) unknown.push_back(name);
    }
  }
  return unknown;
}

}  // namespace torch_frit
