// Frit's kernels in `torch.profiler`, through Kineto's interface for plug-ins. That changes from one version
// of torch to the next.

#include <torch/headeronly/version.h>

#include "registration.h"

#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 16

#include <algorithm>
#include <chrono>
#include <optional>

#include <c10/util/StringUtil.h>
#include <libkineto.h>
#include <output_base.h>

#define USE_KINETO
#include <torch/csrc/profiler/standalone/privateuse1_profiler.h>

#include "labels.h"

namespace torch_frit {
namespace {

using libkineto::ActivityType;

/// The distinct values of one field of the sources, in their order.
std::vector<std::string> distinct(const std::vector<Source>& sources, std::string Source::* field) {
  std::vector<std::string> names;
  for (const Source& source : sources) {
    if (!(source.*field).empty() && std::ranges::count(names, source.*field) == 0)
      names.push_back(source.*field);
  }
  return names;
}

/// Kineto writes its JSON with no escapes, and turns a backslash into a slash.
std::string for_json(std::string text) {
  for (char& c : text) c = c == '"' ? '\'' : static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  return text;
}

/// A kernel's time goes to one call: that of its product, sort, scan or reduction, or else its last.
std::size_t main_op(const frit::KernelExplanation& kernel, const frit::PlanExplanation& plan) {
  for (const char* code : {"= contract(", "= argsort(", "= scan_", "= segment_", "= reduce_"}) {
    const auto has_code = [&](int op) { return plan.ops[op].find(code) != std::string::npos; };
    const auto found = std::ranges::find_if(kernel.ops, has_code);
    if (found != kernel.ops.end()) return found - kernel.ops.begin();
  }
  return kernel.ops.size() - 1;
}

/// Kineto counts nanoseconds of the system's clock.
std::int64_t system_time(double steady_seconds, std::chrono::nanoseconds offset) {
  return static_cast<std::int64_t>(steady_seconds * 1e9) + offset.count();
}

class Session final : public libkineto::IActivityProfilerSession {
 public:
  void start() override {
    offset_ = std::chrono::system_clock::now().time_since_epoch() -
              std::chrono::steady_clock::now().time_since_epoch();
    resume();
  }
  void stop() override { pause(); }
  void toggleCollectionDynamic(bool enables) override { enables ? resume() : pause(); }

  void pushCorrelationId(std::uint64_t id) override { open_calls().push_back(id); }
  void popCorrelationId() override {
    if (!open_calls().empty()) open_calls().pop_back();
  }

  void processTrace(libkineto::ActivityLogger& logger) override {
    processTrace(logger, [](std::int32_t /*call*/) { return nullptr; }, 0, 0);
  }

  void processTrace(libkineto::ActivityLogger& logger, libkineto::getLinkedActivityCallback find_call,
                    std::int64_t start, std::int64_t /*end*/) override {
    std::set<int> named;
    for (const auto& [device, plan] : plans_) {
      if (named.insert(device).second) {
        logger.handleDeviceInfo(
            {device, libkineto::kExceedMaxPid + device, "frit", c10::str("frit:", device)}, start);
      }
      for (const frit::KernelExplanation& kernel : plan.kernels)
        add(device, plan, kernel, find_call).log(logger);
    }
  }

  std::vector<libkineto::ResourceInfo> getResourceInfos() override {
    std::vector<libkineto::ResourceInfo> tracks;
    for (const auto& [place, track] : tracks_)
      tracks.push_back(
          {.id = track, .sortIndex = track, .deviceId = place.first, .name = "stream " + place.second});
    return tracks;
  }

  std::unique_ptr<libkineto::DeviceInfo> getDeviceInfo() override { return nullptr; }
  std::unique_ptr<libkineto::CpuTraceBuffer> getTraceBuffer() override { return std::move(buffer_); }
  std::vector<std::string> errors() override { return {}; }

 private:
  void resume() {
    if (!watch_) watch_.emplace();
  }

  void pause() {
    if (!watch_) return;
    int device = 0;
    for (std::vector<frit::PlanExplanation>& plans : watch_->finish()) {
      for (frit::PlanExplanation& plan : plans) {
        if (plan.kernels.empty()) continue;
        tracks_.try_emplace({device, plan.stream}, tracks_.size());
        plans_.emplace_back(device, std::move(plan));
      }
      ++device;
    }
    watch_.reset();
  }

  const libkineto::GenericTraceActivity& add(int device, const frit::PlanExplanation& plan,
                                             const frit::KernelExplanation& kernel,
                                             const libkineto::getLinkedActivityCallback& find_call) {
    std::vector<Source> sources;
    for (const int op : kernel.ops) sources.push_back(Source::of(plan.ranges[op]));
    const std::vector<std::string> ops = distinct(sources, &Source::op);
    const std::string name = c10::str("frit ", kernel.form, ops.empty() ? "" : ": ", c10::Join(", ", ops));
    buffer_->emplace_activity(buffer_->span, ActivityType::CONCURRENT_KERNEL, name);
    libkineto::GenericTraceActivity& activity = *buffer_->activities.back();
    activity.device = device;
    activity.resource = tracks_.at({device, plan.stream});
    activity.startTime = system_time(kernel.start_seconds, offset_);
    activity.endTime = system_time(kernel.start_seconds + kernel.cost.measured_seconds, offset_);
    if (!sources.empty())
      activity.linked = find_call(static_cast<std::int32_t>(sources[main_op(kernel, plan)].call));
    activity.addMetadataQuoted("ops", c10::Join(", ", ops));
    activity.addMetadataQuoted("modules", for_json(c10::Join(", ", distinct(sources, &Source::module))));
    activity.addMetadataQuoted("fusion stops here", for_json(kernel.reason));
    activity.addTypedMetadata("flops", kernel.cost.flops);
    activity.addTypedMetadata("bytes", kernel.cost.bytes_accessed);
    return activity;
  }

  std::optional<Watch> watch_;
  std::chrono::nanoseconds offset_{};
  std::vector<std::pair<int, frit::PlanExplanation>> plans_;
  std::map<std::pair<int, std::string>, std::int64_t> tracks_;  ///< By device and stream.
  std::unique_ptr<libkineto::CpuTraceBuffer> buffer_ = std::make_unique<libkineto::CpuTraceBuffer>();
};

class Profiler final : public libkineto::IActivityProfiler {
 public:
  const std::string& name() const override { return name_; }
  const std::set<ActivityType>& availableActivities() const override { return activities_; }

  std::unique_ptr<libkineto::IActivityProfilerSession> configure(const std::set<ActivityType>& wanted,
                                                                 const libkineto::Config& config) override {
    if (!config.deviceTracingEnabled() || !wanted.contains(ActivityType::PRIVATEUSE1_RUNTIME)) return nullptr;
    return std::make_unique<Session>();
  }

  std::unique_ptr<libkineto::IActivityProfilerSession> configure(std::int64_t /*start*/,
                                                                 std::int64_t /*duration*/,
                                                                 const std::set<ActivityType>& wanted,
                                                                 const libkineto::Config& config) override {
    return configure(wanted, config);
  }

 private:
  std::string name_ = "frit";
  std::set<ActivityType> activities_ = {ActivityType::CONCURRENT_KERNEL};
};

}  // namespace

void register_profiler() { torch::profiler::impl::RegisterPrivateUse1Profiler<Profiler>(); }

}  // namespace torch_frit

#else

void torch_frit::register_profiler() {}

#endif
