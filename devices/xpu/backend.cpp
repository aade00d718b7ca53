#include "devices/backend.h"

#include <deque>

#include "devices/xpu/events.h"
#include "devices/xpu/graph.h"
#include "devices/xpu/memory.h"
#include "devices/xpu/milestones.h"

namespace frit::devices {
namespace xpu {
namespace {

class XpuBackend final : public Backend {
 public:
  explicit XpuBackend(const Hardware& hardware)
      : context_(hardware),
        target_(codegen::gpu::target_for(codegen::gpu::spirv, hardware.properties.compute_units)),
        transfers_(context_, hardware.copy_group, 0),
        events_(context_, queues_),
        rails_(events_),
        memory_([this](std::size_t bytes) { return context_.allocate_on_device(bytes); }, queues_, rails_),
        allocator_(memory_, hardware.properties.memory_bytes) {
    target_.has_f64 = hardware.has_f64;
    target_.has_64_bit_atomics = hardware.has_64_bit_atomics;
    for (Rail rail = 0; rail < max_rails; ++rail)
      queues_.emplace_back(context_, hardware.compute_group, rail % hardware.compute_engines);
  }

  const DeviceProperties& properties() const override { return context_.hardware().properties; }
  const ir::Target& target() const override { return target_; }
  Allocator& allocator() override { return allocator_; }
  Allocator& pinned_allocator() override { return pinned_allocator_; }
  Rails& rails() override { return rails_; }

  std::string compile(const ir::Kernel& kernel) const override { return xpu::compile(context_, kernel); }
  std::string compiler_key() const override { return xpu::compiler_key(context_.hardware()); }

  std::unique_ptr<Executable> load(const ir::Kernel& kernel, const std::string& code) override {
    return std::make_unique<Module>(context_, kernel, code);
  }

  void run(Rail rail, std::span<const Launch> launches) override {
    if (launches.empty()) return;
    Calls calls;
    calls.assign(launches);
    queues_[rail].submit_once([&](CommandList& list) { list.record_calls(calls); });
  }

  std::unique_ptr<Graph> begin_graph(Rail rail) override { return xpu::begin_graph(queues_[rail]); }

  void upload(Rail rail, void* destination, std::span<const std::byte> source) override {
    queues_[rail].upload(destination, source);
  }

  void upload_pinned(Rail rail, void* destination, std::span<const std::byte> source) override {
    queues_[rail].submit_once([&](CommandList& list) { list.record_copy(destination, source); });
  }

  void download(Rail rail, std::span<std::byte> destination, const void* source) override {
    queues_[rail].download(destination, source);
  }

  void wait(Rail rail) override { queues_[rail].wait(); }

  bool wait_until(Rail rail, Deadline deadline) override {
    return queues_[rail].is_idle(time_until(deadline));
  }

  void wait_for_all() override {
    for (Queue& queue : queues_) queue.wait();
  }

  std::unique_ptr<Timestamp> stamp(Rail rail) override {
    return std::make_unique<ListTimestamp>(queues_[rail], context_.hardware());
  }

  void* native_stream(Rail rail) override { return &queues_[rail].native(); }

  std::unique_ptr<Milestone> mark(Rail rail) override {
    return queues_[rail].is_idle() ? nullptr : std::make_unique<ListMilestone>(queues_[rail]);
  }

  void copy_in(void* destination, std::span<const std::byte> source) override {
    transfers_.upload(destination, source);
    transfers_.wait();
  }

  void copy_out(std::span<std::byte> destination, const void* source) override {
    transfers_.download(destination, source);
  }

 private:
  Context context_;
  ir::Target target_;
  std::deque<Queue> queues_;  ///< For each rail.
  Queue transfers_;
  QueueEvents events_;
  Rails rails_;
  Memory memory_;
  Allocator allocator_;
  Memory pinned_memory_{[this](std::size_t bytes) { return context_.allocate_on_host(bytes); }, queues_,
                        rails_};
  Allocator pinned_allocator_{pinned_memory_};
};

const std::vector<Hardware>& all_hardware() {
  static const auto* const found = new std::vector<Hardware>(discover());
  return *found;
}

int count_devices() { return static_cast<int>(all_hardware().size()); }

std::unique_ptr<Backend> open(int index) { return std::make_unique<XpuBackend>(all_hardware().at(index)); }

}  // namespace
}  // namespace xpu

extern const BackendFactory xpu_factory = {
    .name = "xpu", .count_devices = xpu::count_devices, .open = xpu::open};

}  // namespace frit::devices
