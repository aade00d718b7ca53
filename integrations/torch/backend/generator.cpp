#include "generator.h"

#include <cstring>

#include <ATen/EmptyTensor.h>

#include "devices.h"
#include "tensors.h"

namespace torch_frit {
namespace {

struct PhiloxGenerator final : c10::GeneratorImpl {
  using Words = std::array<std::uint64_t, 2>;

  explicit PhiloxGenerator(c10::DeviceIndex index)
      : GeneratorImpl({device_type, index}, c10::DispatchKeySet(dispatch_key)) {}

  void set_current_seed(std::uint64_t seed) override { state = {.seed = seed}; }
  std::uint64_t current_seed() const override { return state.seed; }
  void set_offset(std::uint64_t offset) override { state.counter = offset; }
  std::uint64_t get_offset() const override { return state.counter; }

  std::uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return state.seed;
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const Words words = {state.seed, state.counter};
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof(words)}, c10::ScalarType::Byte);
    std::memcpy(bytes.mutable_data_ptr(), words.data(), sizeof(words));
    return bytes.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    Words words;
    TORCH_CHECK(bytes.numel() == sizeof(words), "the state of a frit generator has ", sizeof(words),
                " bytes, not ", bytes.numel());
    std::memcpy(words.data(), bytes.data(), sizeof(words));
    state = {.seed = words[0], .counter = words[1]};
  }

  PhiloxGenerator* clone_impl() const override {
    auto* copy = new PhiloxGenerator(device().index());
    copy->state = {.seed = state.seed, .counter = state.counter};
    return copy;
  }

  frit::Generator state = {.seed = c10::default_rng_seed_val};
};

}  // namespace

at::Generator new_generator(c10::DeviceIndex index) {
  return at::make_generator<PhiloxGenerator>(index_of(c10::Device(device_type, index)));
}

const at::Generator& default_generator(c10::DeviceIndex index) {
  static const auto* const generators = [] {
    std::vector<at::Generator> all;
    while (all.size() < all_hardware().size()) {
      all.push_back(new_generator(static_cast<c10::DeviceIndex>(all.size())));
      all.back().seed();
    }
    return new std::vector(std::move(all));
  }();
  return (*generators)[index_of(c10::Device(device_type, index))];
}

HeldGenerator::HeldGenerator(const std::optional<at::Generator>& given, c10::Device device)
    : generator_(given && given->defined() ? *given : default_generator(device.index())),
      lock_(generator_.mutex()) {
  TORCH_CHECK(generator_.device().type() == device_type,
              "Expected a 'frit' device type for generator but found '", generator_.device().type(), "'");
}

frit::Generator& HeldGenerator::state() const { return generator_.get<PhiloxGenerator>()->state; }

}  // namespace torch_frit
