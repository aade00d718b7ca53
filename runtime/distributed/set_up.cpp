// The three ways to make a group, and which communicator each gets.

#include <map>
#include <set>

#include <fmt/ranges.h>
#include <frit/client.h>

#include "devices/cuda/nccl.h"
#include "runtime/distributed/group.h"
#include "runtime/distributed/host_communicator.h"
#include "runtime/distributed/mpi_communicator.h"
#include "runtime/distributed/transport_communicator.h"
#include "support/error.h"
#include "support/settings.h"

namespace frit {
namespace {

using detail::FusionServer;
using detail::Group;

Timeout checked(std::optional<Timeout> timeout) {
  constexpr double default_seconds = 300;
  if (!timeout) return Timeout(seconds_setting("FRIT_COLLECTIVE_TIMEOUT").value_or(default_seconds));
  if (!(timeout->count() > 0)) fail("a group's timeout must be positive, not {} s", timeout->count());
  return *timeout;
}

std::vector<devices::Backend*> backends_of(const Group::Members& members) {
  std::vector<devices::Backend*> backends;
  for (const Device device : members.devices) backends.push_back(&FusionServer::of(device).backend());
  return backends;
}

/// `connect(members, deadline)` fills in what it learns of the members, and returns their communicator.
template <class Connect>
Group& set_up(Group::Members members, Timeout timeout, const Connect& connect) {
  for (const Device device : members.devices) FusionServer::of(device).dispatcher().require_running();
  distributed::Worker& worker = distributed::Worker::start("frit-group");
  std::unique_ptr<devices::Communicator> communicator;
  const auto connect_or_retire = [&] {
    try {
      communicator = connect(members, deadline_in(timeout));
    } catch (...) {
      worker.retire();
      throw;
    }
  };
  try {
    worker.run(connect_or_retire);
    return Group::start(members, std::move(communicator), worker, timeout);
  } catch (const devices::TimedOut& late) {
    fail<DeviceError>("cannot set up the group {}: timed out after {:g} s {}", members.name, timeout.count(),
                      late.what());
  } catch (const DeviceError& error) {
    fail<DeviceError>("cannot set up the group {}: {}", members.name, error.what());
  }
}

/// The group of that name, which `make` sets up if there is none or the last one has failed.
template <class Make>
CollectiveGroup find_or_make(const std::string& name, const Make& make) {
  struct Entry {
    std::mutex mutex;
    Group* group = nullptr;
  };
  static std::mutex mutex;
  static auto* const entries = new std::map<std::string, Entry>;
  streams::Dispatcher::require_unforked();
  std::unique_lock all(mutex);
  Entry& entry = (*entries)[name];
  all.unlock();
  const std::scoped_lock lock(entry.mutex);
  if (entry.group == nullptr || entry.group->has_failed()) entry.group = &make();
  return entry.group->handle();
}

std::unique_ptr<devices::Communicator> connect_locally(const Group::Members& members, Deadline deadline) {
  if (std::ranges::count(members.devices, DeviceType::cuda, &Device::type) != members.size) {
    return distributed::connect_in_memory();
  }
  return devices::connect_with_nccl(create_nccl_id(), backends_of(members), 0, members.size, deadline,
                                    distributed::connect_in_memory());
}

bool has_a_card_for_each(devices::Communicator& ranks, Device own, Deadline deadline) {
  constexpr devices::CardId no_card{};
  const devices::CardId card =
      own.type == DeviceType::cuda ? devices::card_of(FusionServer::of(own).backend()) : no_card;
  const std::vector<std::byte> all = ranks.exchange(card, deadline);
  std::set<devices::CardId> seen = {no_card};
  for (auto first = all.begin(); first != all.end(); first += card.size()) {
    devices::CardId each{};
    std::copy_n(first, each.size(), each.begin());
    if (!seen.insert(each).second) return false;
  }
  return true;
}

/// The hosts carry the data, unless each rank has a CUDA card of its own. Then NCCL takes the collectives.
std::unique_ptr<devices::Communicator> prefer_nccl(std::unique_ptr<devices::Communicator> hosts,
                                                   const Group::Members& members, Deadline deadline) {
  if (!has_a_card_for_each(*hosts, members.devices[0], deadline)) return hosts;
  NcclId id = members.first_rank == 0 ? create_nccl_id() : NcclId();
  std::copy_n(hosts->exchange(id, deadline).begin(), id.size(), id.begin());
  return devices::connect_with_nccl(id, backends_of(members), members.first_rank, members.size, deadline,
                                    std::move(hosts));
}

std::unique_ptr<devices::Communicator> connect_processes(Group::Members& members, Deadline deadline) {
  distributed::MpiWorld world = distributed::connect_with_mpi(deadline);
  members.first_rank = world.rank;
  members.size = world.size;
  return prefer_nccl(std::move(world.communicator), members, deadline);
}

}  // namespace

CollectiveGroup GlobalFusionClient::ensure_collective_init(const std::vector<Device>& devices) const {
  std::vector<std::string> names;
  for (const Device each : devices) names.push_back(to_string(each));
  const std::string name = fmt::format("[{}]", fmt::join(names, ", "));
  for (const Device each : devices) {
    if (std::ranges::count(devices, each) > 1) {
      fail("ensure_collective_init: {} is twice in {}", to_string(each), name);
    }
  }
  if (std::ranges::count(devices, device()) == 0) {
    fail("ensure_collective_init: the client's device {} is not in {}", to_string(device()), name);
  }
  return find_or_make(name, [&]() -> Group& {
    return set_up({name, devices, 0, static_cast<int>(devices.size())}, checked(std::nullopt),
                  connect_locally);
  });
}

CollectiveGroup CollectiveGroup::over_mpi(Device device, std::optional<Timeout> timeout) {
  const std::string name = fmt::format("MPI_COMM_WORLD on {}", to_string(device));
  const Timeout limit = checked(timeout);
  const CollectiveGroup group =
      find_or_make(name, [&]() -> Group& { return set_up({name, {device}}, limit, connect_processes); });
  if (timeout) group.set_timeout(limit);
  return group;
}

CollectiveGroup CollectiveGroup::over_nccl(Device device, const NcclId& id, int rank, int size,
                                           std::optional<Timeout> timeout) {
  if (device.type != DeviceType::cuda) fail("over_nccl: {} is not a CUDA device", to_string(device));
  if (rank < 0 || rank >= size) fail("over_nccl: a group of {} has no rank {}", size, rank);
  const auto connect = [&](const Group::Members& members, Deadline deadline) {
    return devices::connect_with_nccl(id, backends_of(members), rank, size, deadline);
  };
  const std::string name = fmt::format("NCCL[{}] on {}", size, to_string(device));
  return set_up({name, {device}, rank, size}, checked(timeout), connect).handle();
}

CollectiveGroup CollectiveGroup::over_transport(Device device, std::shared_ptr<Transport> transport,
                                                std::optional<Timeout> timeout) {
  if (!transport) fail("over_transport: the transport is null");
  const int rank = transport->rank();
  const int size = transport->size();
  if (rank < 0 || rank >= size) fail("over_transport: a group of {} has no rank {}", size, rank);
  const auto connect = [&](const Group::Members& members, Deadline deadline) {
    try {
      return prefer_nccl(distributed::connect_with_transport(transport), members, deadline);
    } catch (...) {
      transport->abandon();
      throw;
    }
  };
  const std::string name = fmt::format("Transport[{}] on {}", size, to_string(device));
  return set_up({name, {device}, rank, size}, checked(timeout), connect).handle();
}

bool is_mpi_process() { return text_setting("OMPI_COMM_WORLD_SIZE") || text_setting("PMIX_RANK"); }

const std::string& CollectiveGroup::name() const { return group_->members().name; }
int CollectiveGroup::size() const { return group_->members().size; }
const std::vector<Device>& CollectiveGroup::devices() const { return group_->members().devices; }
void CollectiveGroup::set_timeout(Timeout timeout) const { group_->set_timeout(checked(timeout)); }
std::int64_t CollectiveGroup::call_count() const { return group_->call_count(); }

int CollectiveGroup::rank_of(Device device) const {
  const auto found = std::ranges::find(devices(), device);
  if (found == devices().end()) {
    fail("the group {} has no rank on {} in this process", name(), to_string(device));
  }
  return group_->members().first_rank + static_cast<int>(found - devices().begin());
}

}  // namespace frit
