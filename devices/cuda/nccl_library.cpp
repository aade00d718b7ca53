#include "devices/cuda/nccl_library.h"

#include "support/error.h"

namespace frit {

template <>
void check_status(nccl::Status status, const char* call) {
  if (status == nccl::Status::success || status == nccl::Status::in_progress) return;
  require_not_exiting(call);
  const SharedLibrary& file = nccl::library().file;
  const auto text_of = reinterpret_cast<const char* (*)(nccl::Status)>(file.find("ncclGetErrorString"));
  const auto last_error = reinterpret_cast<const char* (*)(nccl::Handle)>(file.find("ncclGetLastError"));
  fail<DeviceError>("{} failed: {} ({})", call, text_of(status), last_error(nullptr));
}

const nccl::Library& nccl::library() {
  static const Library* const loaded = [] {
    constexpr int oldest_version = 21800;
    try {
      auto* found = new Library;
      int version = 0;
      if (found->get_version.attempt(&version) == Status::success && version >= oldest_version) return found;
      fail<DeviceError>("its version is {}", version);
    } catch (const DeviceError& error) {
      fail<DeviceError>("collectives on CUDA need NCCL 2.18 or later: {}", error.what());
    }
  }();
  return *loaded;
}

NcclId create_nccl_id() {
  NcclId id{};
  nccl::library().create_id(&id);
  return id;
}

}  // namespace frit
