#pragma once

#include <ATen/core/Generator.h>
#include <frit/random.h>

namespace torch_frit {

at::Generator new_generator(c10::DeviceIndex index);
const at::Generator& default_generator(c10::DeviceIndex index);

/// The generator that an op draws from, locked until the end of the scope.
class HeldGenerator {
 public:
  /// Without one given, the device's default. Throws if it is another device type's.
  HeldGenerator(const std::optional<at::Generator>& given, c10::Device device);

  frit::Generator& state() const;

 private:
  at::Generator generator_;
  std::scoped_lock<std::mutex> lock_;
};

}  // namespace torch_frit
