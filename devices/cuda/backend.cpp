#include "devices/backend.h"

#include <bit>
#include <deque>

#include "devices/cuda/copier.h"
#include "devices/cuda/events.h"
#include "devices/cuda/graph.h"
#include "devices/cuda/hardware.h"
#include "devices/cuda/memory.h"
#include "devices/cuda/queue_of.h"
#include "support/error.h"

namespace frit::devices {
namespace cuda {
namespace {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(CUdevice device)
      : hardware_(inspect(device)),
        target_(codegen::gpu::target_for(hardware_.dialect, hardware_.properties.compute_units)),
        queue_(std::make_shared<Queue>(device)),
        events_(*queue_),
        rails_(events_),
        memory_(*queue_, rails_),
        allocator_(memory_, hardware_.properties.memory_bytes),
        downloads_(*queue_),
        copier_(*queue_),
        launcher_(*queue_, hardware_.max_grid_width) {
    target_.min_library_work = min_library_work;
    target_.has_library = [this] { return launcher_.blas().is_installed(); };
    for (Rail rail = 0; rail < max_rails; ++rail) uploads_.emplace_back(*queue_);
  }

  const DeviceProperties& properties() const override { return hardware_.properties; }
  const ir::Target& target() const override { return target_; }
  Allocator& allocator() override { return allocator_; }
  Allocator& pinned_allocator() override { return pinned_allocator_; }
  Rails& rails() override { return rails_; }

  std::string compile(const ir::Kernel& kernel) const override {
    codegen::Builder builder(hardware_.machine);
    codegen::gpu::Schedule::of(kernel, hardware_.dialect)->generate(builder);
    return builder.compile();
  }

  std::string compiler_key() const override {
    const codegen::Machine& machine = hardware_.machine;
    return fmt::format("{} {} {} LLVM {}", machine.set->triple, machine.processor, machine.features,
                       codegen::llvm_version());
  }

  std::unique_ptr<Executable> load(const ir::Kernel& kernel, const std::string& code) override {
    return std::make_unique<Module>(queue_, codegen::gpu::Schedule::of(kernel, hardware_.dialect), code);
  }

  void run(Rail rail, std::span<const Launch> launches) override {
    const ContextScope scope = queue_->enter();
    for (const Launch& launch : launches) launcher_.run(rail, launch);
  }

  std::unique_ptr<Graph> begin_graph(Rail rail) override { return cuda::begin_graph(launcher_, rail); }

  void upload(Rail rail, void* destination, std::span<const std::byte> source) override {
    uploads_[rail].upload(queue_->stream(rail), destination, source);
  }

  void upload_pinned(Rail rail, void* destination, std::span<const std::byte> source) override {
    const ContextScope scope = queue_->enter();
    driver().copy_to_device(std::bit_cast<CUdeviceptr>(destination), source.data(), source.size(),
                            queue_->stream(rail));
  }

  void download(Rail rail, std::span<std::byte> destination, const void* source) override {
    downloads_.download(queue_->stream(rail), destination, source);
  }

  void wait_for_all() override {
    const ContextScope scope = queue_->enter();
    queue_->wait_for_all();
  }

  void wait(Rail rail) override {
    const ContextScope scope = queue_->enter();
    driver().wait_for_stream(queue_->stream(rail));
  }

  bool wait_until(Rail rail, Deadline deadline) override {
    const ContextScope scope = queue_->enter();
    return spin_until(deadline, driver().query_stream, queue_->stream(rail));
  }

  std::unique_ptr<Timestamp> stamp(Rail rail) override {
    return std::make_unique<StreamMilestone>(*queue_, rail, CU_EVENT_DEFAULT);
  }

  void* native_stream(Rail rail) override { return queue_->stream(rail); }

  void run_native(const std::function<void()>& code) override {
    const ContextScope scope = queue_->enter();
    code();
  }

  std::unique_ptr<Milestone> mark(Rail rail) override {
    return std::make_unique<StreamMilestone>(*queue_, rail, CU_EVENT_DISABLE_TIMING);
  }
  void copy_in(void* destination, std::span<const std::byte> source) override {
    copier_.copy_in(destination, source);
  }
  void copy_out(std::span<std::byte> destination, const void* source) override {
    copier_.copy_out(destination, source);
  }

  bool copy_from_peer(void* destination, Backend& peer, const void* source, std::size_t bytes) override {
    const auto* other = dynamic_cast<const CudaBackend*>(&peer);
    if (other != nullptr) copier_.copy_from_peer(destination, other->queue(), source, bytes);
    return other != nullptr;
  }

  const Queue& queue() const { return *queue_; }

 private:
  Hardware hardware_;
  ir::Target target_;
  std::shared_ptr<const Queue> queue_;
  StreamEvents events_;
  Rails rails_;
  DeviceMemory memory_;
  Allocator allocator_;
  PinnedMemory pinned_memory_{*queue_};
  Allocator pinned_allocator_{pinned_memory_};
  // Apart, so that an upload never waits behind a download that is waiting for the device.
  std::deque<Staging> uploads_;  ///< For each rail.
  Staging downloads_;
  Copier copier_;
  Launcher launcher_;
};

int count_devices() {
  constexpr int oldest_version = 12010;
  int version = 0;
  driver().get_version(&version);
  if (version < oldest_version) {
    fail<DeviceError>("the NVIDIA driver has CUDA {}.{}, and Frit needs 12.1 or later", version / 1000,
                      version % 1000 / 10);
  }
  driver().initialise(0);
  int count = 0;
  driver().count_devices(&count);
  if (count == 0) fail<DeviceError>("the NVIDIA driver reports no device");
  return count;
}

std::unique_ptr<Backend> open(int index) {
  driver().initialise(0);
  CUdevice device = 0;
  driver().get_device(&device, index);
  return std::make_unique<CudaBackend>(device);
}

}  // namespace

const Queue& queue_of(Backend& device) { return dynamic_cast<CudaBackend&>(device).queue(); }

}  // namespace cuda

extern const BackendFactory cuda_factory = {
    .name = "cuda", .count_devices = cuda::count_devices, .open = cuda::open};

}  // namespace frit::devices
