#pragma once

#include <deque>

#include "devices/backend.h"
#include "devices/driver_api/copier.h"
#include "devices/driver_api/events.h"
#include "devices/driver_api/graph.h"

namespace frit::devices::driver_api {

template <class Driver>
class DriverBackend final : public Backend {
 public:
  DriverBackend(int device, Hardware hardware)
      : hardware_(std::move(hardware)),
        target_(codegen::gpu::target_for(hardware_.dialect, hardware_.properties.compute_units)),
        queue_(std::make_shared<Queue<Driver>>(device)),
        events_(*queue_),
        rails_(events_),
        memory_(*queue_, rails_),
        allocator_(memory_, hardware_.properties.memory_bytes),
        downloads_(*queue_),
        copier_(*queue_),
        launcher_(*queue_, hardware_.max_grid_width) {
    for (Rail rail = 0; rail < max_rails; ++rail) uploads_.emplace_back(*queue_);
  }

  /// Before the first plan: gives a library the contractions of at least that many multiply-adds.
  void use_library(std::unique_ptr<ProductLibrary<Driver>> library, std::int64_t min_work) {
    launcher_.set_library(std::move(library));
    target_.min_library_work = min_work;
    target_.has_library = [this] { return launcher_.library().is_installed(); };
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
    return std::make_unique<Module<Driver>>(queue_, codegen::gpu::Schedule::of(kernel, hardware_.dialect),
                                            code);
  }

  void run(Rail rail, std::span<const Launch> launches) override {
    const auto scope = queue_->enter();
    for (const Launch& launch : launches) launcher_.run(rail, launch);
  }

  std::unique_ptr<Graph> begin_graph(Rail rail) override {
    return std::make_unique<NodeGraph<Driver>>(launcher_, rail);
  }

  void upload(Rail rail, void* destination, std::span<const std::byte> source) override {
    uploads_[rail].upload(queue_->stream(rail), destination, source);
  }

  void upload_pinned(Rail rail, void* destination, std::span<const std::byte> source) override {
    const auto scope = queue_->enter();
    driver<Driver>().copy_to_device(address_of<Driver>(destination), source.data(), source.size(),
                                    queue_->stream(rail));
  }

  void download(Rail rail, std::span<std::byte> destination, const void* source) override {
    downloads_.download(queue_->stream(rail), destination, source);
  }

  void wait_for_all() override {
    const auto scope = queue_->enter();
    queue_->wait_for_all();
  }

  void wait(Rail rail) override {
    const auto scope = queue_->enter();
    driver<Driver>().wait_for_stream(queue_->stream(rail));
  }

  bool wait_until(Rail rail, Deadline deadline) override {
    const auto scope = queue_->enter();
    return spin_until<Driver>(deadline, driver<Driver>().query_stream, queue_->stream(rail));
  }

  std::unique_ptr<Timestamp> stamp(Rail rail) override {
    return std::make_unique<StreamMilestone<Driver>>(*queue_, rail, Driver::timed_event);
  }

  void* native_stream(Rail rail) override { return queue_->stream(rail); }

  void run_native(const std::function<void()>& code) override {
    const auto scope = queue_->enter();
    code();
  }

  std::unique_ptr<Milestone> mark(Rail rail) override {
    return std::make_unique<StreamMilestone<Driver>>(*queue_, rail, Driver::untimed_event);
  }
  void copy_in(void* destination, std::span<const std::byte> source) override {
    copier_.copy_in(destination, source);
  }
  void copy_out(std::span<std::byte> destination, const void* source) override {
    copier_.copy_out(destination, source);
  }

  bool copy_from_peer(void* destination, Backend& peer, const void* source, std::size_t bytes) override {
    const auto* other = dynamic_cast<const DriverBackend*>(&peer);
    if (other != nullptr) copier_.copy_from_peer(destination, other->queue(), source, bytes);
    return other != nullptr;
  }

  const Queue<Driver>& queue() const { return *queue_; }

 private:
  Hardware hardware_;
  ir::Target target_;
  std::shared_ptr<const Queue<Driver>> queue_;
  StreamEvents<Driver> events_;
  Rails rails_;
  DeviceMemory<Driver> memory_;
  Allocator allocator_;
  PinnedMemory<Driver> pinned_memory_{*queue_};
  Allocator pinned_allocator_{pinned_memory_};
  // Apart, so that an upload never waits behind a download that is waiting for the device.
  std::deque<Staging<Driver>> uploads_;  ///< For each rail.
  Staging<Driver> downloads_;
  Copier<Driver> copier_;
  Launcher<Driver> launcher_;
};

}  // namespace frit::devices::driver_api
