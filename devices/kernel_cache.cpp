#include "devices/kernel_cache.h"

#include <algorithm>

#include "ir/print.h"
#include "support/build_id.h"
#include "support/clock.h"
#include "support/failure_injection.h"
#include "support/log.h"
#include "support/parallel.h"
#include "support/trace.h"

namespace frit::devices {
namespace {

constexpr std::size_t max_kernels = 1024;

}  // namespace

KernelCache::KernelCache(Backend& backend) : backend_(backend) {
  // The build id covers the code generator and the LLVM that is linked into it.
  const std::string build = build_id();
  if (build.empty()) return;
  key_prefix_ = fmt::format("frit {}\n{}\n", build, backend.compiler_key());
  disk_ = DiskCache::open_default();
}

KernelCache::Executables KernelCache::get(std::span<const ir::Kernel> kernels) {
  Executables executables(kernels.size());
  std::vector<std::size_t> missing;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const auto found = entries_.find(kernels[i]);
    if (found == entries_.end()) {
      missing.push_back(i);
    } else {
      executables[i] = found->second.executable;
      found->second.last_use = ++clock_;
    }
  }
  if (missing.empty()) return executables;

  parallel_for(std::ssize(missing),
               [&](std::int64_t i) { executables[missing[i]] = build(kernels[missing[i]]); });
  for (const std::size_t i : missing) entries_[kernels[i]] = {executables[i], ++clock_};
  while (entries_.size() > max_kernels) evict();
  return executables;
}

std::unique_ptr<Executable> KernelCache::build(const ir::Kernel& kernel) {
  fail_if_injected(FailureSite::compilation, "a compilation");
  const std::string key = disk_ ? key_prefix_ + ir::to_string(kernel) : "";
  if (const auto stored = disk_ ? disk_->find(key) : std::nullopt) {
    try {
      return backend_.load(kernel, *stored);
    } catch (const DeviceError& error) {
      log_message(LogLevel::info, "compiling a cached kernel again: {}", error.what());
    }
  }
  const double start = wall_seconds();
  const std::string code = backend_.compile(kernel);
  ++compiles_;
  std::unique_ptr<Executable> executable = backend_.load(kernel, code);
  if (Trace* trace = Trace::get()) {
    trace->span(Trace::thread_track("compiles"), fmt::format("compile {}", name_of(kernel.form)), start,
                wall_seconds(), std::array{ir::to_string(kernel)});
  }
  if (disk_) disk_->store(key, code);
  return executable;
}

void KernelCache::evict() {
  entries_.erase(std::min_element(entries_.begin(), entries_.end(), [](const auto& a, const auto& b) {
    return a.second.last_use < b.second.last_use;
  }));
}

}  // namespace frit::devices
