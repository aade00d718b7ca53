#include "tests/distributed/ranks.h"

#include <filesystem>
#include <fstream>

#include "ir/bits.h"
#include "support/deadline.h"
#include "support/settings.h"

namespace frit::test {
namespace {

/// The rendezvous of a host program: rank 0 leaves the id in a file.
CollectiveGroup meet_through_file(int rank, const std::filesystem::path& file) {
  NcclId id{};
  auto* const bytes = reinterpret_cast<char*>(id.data());
  if (rank == 0) {
    id = create_nccl_id();
    std::ofstream(file.string() + ".draft", std::ios::binary).write(bytes, id.size());
    std::filesystem::rename(file.string() + ".draft", file);
  } else {
    REQUIRE(poll_until(deadline_in(std::chrono::minutes(5)), [&] { return std::filesystem::exists(file); }));
    std::ifstream(file, std::ios::binary).read(bytes, id.size());
  }
  return CollectiveGroup::over_nccl(device(), id, rank, 2);
}

}  // namespace

std::vector<Device> local_devices() {
  std::vector<Device> devices;
  for (const Device each : available_devices()) {
    if (each.type == device().type && devices.size() < 4) devices.push_back(each);
  }
  if (devices.size() == 1) devices.push_back(Device::cpu(device().type == DeviceType::cpu ? 1 : 0));
  return devices;
}

CollectiveGroup group() {
  if (is_mpi_process()) return CollectiveGroup::over_mpi(device());
  const std::optional<std::string> rank = text_setting("FRIT_TEST_NCCL_RANK");
  if (!rank) return client().ensure_collective_init(local_devices());
  static const CollectiveGroup met =
      meet_through_file(std::stoi(*rank), text_setting("FRIT_TEST_NCCL_ID").value());
  return met;
}

std::vector<Tensor> on_each_rank(const CollectiveGroup& ranks,
                                 const std::function<Tensor(Device, int)>& part) {
  std::vector<Tensor> results(ranks.devices().size());
  for (std::size_t i = results.size(); i-- > 0;) {
    results[i] = part(ranks.devices()[i], ranks.rank_of(ranks.devices()[i]));
  }
  return results;
}

Tensor tensor_on(Device device, const Values& values, const Dims& shape, DType dtype) {
  std::vector<std::byte> bytes;
  for (const double value : values) {
    const ir::Word bits = ir::encode(value, dtype);
    std::copy_n(reinterpret_cast<const std::byte*>(&bits), size_of(dtype), std::back_inserter(bytes));
  }
  return from_bytes(bytes, shape, dtype, device);
}

Gate::Gate(const Tensor& tensor) {
  GlobalFusionClient::of(tensor).register_op(
      Stream::current(), {"gate", {}, {tensor}},
      [opened = promise_.get_future().share()](const OperationContext&) { opened.wait(); });
}

}  // namespace frit::test
