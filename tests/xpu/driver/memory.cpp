#include "tests/xpu/driver/memory.h"

#include <csignal>
#include <cstring>
#include <deque>
#include <span>

#include <sys/mman.h>

#include "tests/xpu/driver/entry.h"

namespace frit::test_driver {
namespace {

constexpr std::size_t page = 4096;

struct Heap {
  std::map<const std::byte*, Allocation*, std::greater<>> by_start;
  /// Addresses that were freed lately, which stay closed so that a late use of them is seen.
  std::deque<std::span<std::byte>> freed;

  std::mutex fault_mutex;
  std::map<Allocation*, bool> is_written;  ///< Of those that the running kernel has used.
};

Heap& heap() {
  static auto* const state = new Heap;
  return *state;
}

std::size_t round_up(std::size_t bytes, std::size_t step) { return (bytes + step - 1) / step * step; }

void protect(const Allocation& allocation, int protection) {
  if (allocation.device == nullptr) return;
  require(mprotect(allocation.pages, allocation.page_bytes, protection) == 0, "mprotect failed");
}

Allocation* find(const void* start, std::size_t bytes) {
  const auto* address = static_cast<const std::byte*>(start);
  const auto found = heap().by_start.lower_bound(address);
  if (found == heap().by_start.end()) return nullptr;
  return address + bytes <= found->first + found->second->bytes ? found->second : nullptr;
}

void note_use(const Moment& moment, Allocation& allocation, bool writes) {
  require(&allocation.root() == &moment.context &&
              (allocation.device == nullptr || allocation.device == &moment.device),
          "a command uses memory of another context or device");
  require(moment.behind.covers(allocation.last_write) &&
              (!writes || moment.behind.covers(allocation.reads_since)),
          "two commands race on an allocation of {} bytes: no barrier, event or wait is between them",
          allocation.bytes);
  if (writes) {
    allocation.last_write = moment.itself;
    allocation.reads_since = {};
  } else {
    allocation.reads_since.merge(moment.itself);
  }
}

// The fault comes from a kernel's own code, which holds no lock, so this may do more than a handler usually
// can.
void open_allocation(int /*signal*/, siginfo_t* fault, void* machine) {
  const std::scoped_lock lock(heap().fault_mutex);
  Allocation* allocation = find(fault->si_addr, 1);
  require(allocation != nullptr, "a kernel uses {}, which is freed or was never allocated", fault->si_addr);
  constexpr int page_fault_was_write = 2;
  bool& is_written = heap().is_written[allocation];
  is_written |= (static_cast<ucontext_t*>(machine)->uc_mcontext.gregs[REG_ERR] & page_fault_was_write) != 0;
  protect(*allocation, is_written ? PROT_READ | PROT_WRITE : PROT_READ);
}

ze_result_t allocate(Context& context, Device* device, std::size_t bytes, std::size_t alignment,
                     void** address) {
  require(bytes > 0 && alignment <= page, "an allocation has no size, or too large an alignment");
  const std::size_t page_bytes = round_up(bytes, page);
  void* pages =
      mmap(nullptr, page_bytes + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages, page_bytes, PROT_READ | PROT_WRITE) != 0) {
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  }
  auto& allocation = create<Allocation>(&context);
  allocation.pages = static_cast<std::byte*>(pages);
  allocation.page_bytes = page_bytes;
  allocation.data = allocation.pages + (page_bytes - round_up(bytes, std::max<std::size_t>(alignment, 1)));
  allocation.bytes = bytes;
  allocation.device = device;
  // Fresh memory holds NaNs, as far as it is cheap to fill.
  std::memset(allocation.data, 0xff, std::min<std::size_t>(bytes, 16 << 20));
  protect(allocation, PROT_NONE);
  heap().by_start[allocation.data] = &allocation;
  if (device != nullptr) device->bytes_in_use += bytes;
  *address = allocation.data;
  return ZE_RESULT_SUCCESS;
}

ze_result_t allocate_on_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* description,
                               std::size_t bytes, std::size_t alignment, ze_device_handle_t handle,
                               void** address) {
  const auto* extension = static_cast<const ze_base_desc_t*>(description->pNext);
  const bool is_relaxed = extension != nullptr && model().can_relax_allocation_limit &&
                          extension->stype == ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC;
  require(bytes <= model().max_allocation || is_relaxed, "{} bytes are more than maxMemAllocSize", bytes);
  auto& device = get<Device>(handle);
  if (bytes > Model::memory_bytes - device.bytes_in_use) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  return allocate(get<Context>(context), &device, bytes, alignment, address);
}

ze_result_t allocate_on_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* /*description*/,
                             std::size_t bytes, std::size_t alignment, void** address) {
  return allocate(get<Context>(context), nullptr, bytes, alignment, address);
}

void free_memory(ze_context_handle_t context, void* address) {
  const Allocation& allocation = allocation_of(address, 1);
  require(allocation.data == address && allocation.parent == &get<Context>(context),
          "zeMemFree was given an address that its context did not give out");
  if (allocation.device != nullptr) allocation.device->bytes_in_use -= allocation.bytes;
  const std::span pages(allocation.pages, allocation.page_bytes + page);
  heap().by_start.erase(allocation.data);
  destroy(allocation);

  constexpr int replace = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  require(mmap(pages.data(), pages.size(), PROT_NONE, replace, -1, 0) != MAP_FAILED, "mmap failed");
  std::deque<std::span<std::byte>>& freed = heap().freed;
  freed.push_back(pages);
  if (freed.size() > 1024) {
    munmap(freed.front().data(), freed.front().size());
    freed.pop_front();
  }
}

void create_context(ze_driver_handle_t /*driver*/, const ze_context_desc_t* /*description*/,
                    ze_context_handle_t* handle) {
  create<Context>(nullptr).give_to(handle);
}

void make_resident(ze_context_handle_t /*context*/, ze_device_handle_t /*device*/, void* address,
                   std::size_t bytes) {
  allocation_of(address, bytes);
}

}  // namespace

Allocation& allocation_of(const void* start, std::size_t bytes) {
  Allocation* allocation = find(start, bytes);
  require(allocation != nullptr, "{} bytes at {} are not within an allocation", bytes, start);
  return *allocation;
}

void copy(const Moment& moment, void* destination, const void* source, std::size_t bytes) {
  Allocation& to = allocation_of(destination, bytes);
  Allocation& from = allocation_of(source, bytes);
  if (&from != &to) note_use(moment, from, false);
  note_use(moment, to, true);
  protect(from, PROT_READ);
  protect(to, PROT_READ | PROT_WRITE);
  std::memcpy(destination, source, bytes);
  protect(from, PROT_NONE);
  protect(to, PROT_NONE);
}

void watch(const Moment& moment, const std::function<void()>& kernel) {
  struct sigaction ours = {};
  ours.sa_sigaction = open_allocation;
  ours.sa_flags = SA_SIGINFO;
  struct sigaction theirs = {};
  sigaction(SIGSEGV, &ours, &theirs);
  kernel();
  sigaction(SIGSEGV, &theirs, nullptr);
  for (const auto& [allocation, is_written] : std::exchange(heap().is_written, {})) {
    protect(*allocation, PROT_NONE);
    note_use(moment, *allocation, is_written);
  }
}

}  // namespace frit::test_driver

using namespace frit::test_driver;

ze_result_t zeGetContextProcAddrTable(ze_api_version_t /*version*/, ze_context_dditable_t* table) {
  table->pfnCreate = entry<"zeContextCreate", create_context>;
  table->pfnDestroy = entry<"zeContextDestroy", destroy_handle<Context>>;
  table->pfnMakeMemoryResident = entry<"zeContextMakeMemoryResident", make_resident>;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetMemProcAddrTable(ze_api_version_t /*version*/, ze_mem_dditable_t* table) {
  table->pfnAllocDevice = entry<"zeMemAllocDevice", allocate_on_device>;
  table->pfnAllocHost = entry<"zeMemAllocHost", allocate_on_host>;
  table->pfnFree = entry<"zeMemFree", free_memory>;
  return ZE_RESULT_SUCCESS;
}
