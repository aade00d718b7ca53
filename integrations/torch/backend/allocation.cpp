#include "allocation.h"

#include <mutex>

namespace torch_frit {
namespace {

// Tokens are addresses that no processor maps, so that code which follows one stops at once.
constexpr std::uint64_t first_token = std::uint64_t{1} << 62;
constexpr std::uint64_t token_alignment = 64;

std::mutex list_mutex;
Allocation* newest = nullptr;
std::uint64_t taken_tokens = 0;
std::uint64_t live_bytes = 0;
std::uint64_t record_bytes = 0;
std::uint64_t known_record_bytes = 0;

}  // namespace

Allocation::Allocation(frit::TensorHandle handle, bool is_blank)
    : handle_(std::move(handle)), is_blank_(is_blank), bytes_(handle_.size_bytes()) {
  const std::scoped_lock lock(list_mutex);
  if (bytes_ > 0) token_ = first_token + (taken_tokens % (first_token / 2));
  taken_tokens += ((bytes_ / token_alignment) + 1) * token_alignment;
  live_bytes += bytes_;
  record_bytes = std::max(record_bytes, live_bytes);
  older_ = std::exchange(newest, this);
  if (older_ != nullptr) older_->newer_ = this;
}

Allocation::~Allocation() {
  const std::scoped_lock lock(list_mutex);
  live_bytes -= bytes_;
  (newer_ != nullptr ? newer_->older_ : newest) = older_;
  if (older_ != nullptr) older_->newer_ = newer_;
}

void Allocation::release(void* self) { delete static_cast<Allocation*>(self); }

c10::DataPtr Allocation::make(frit::TensorHandle handle, c10::Device device, bool is_blank) {
  auto* allocation = new Allocation(std::move(handle), is_blank);
  return {reinterpret_cast<void*>(allocation->token_), allocation, release, device};
}

Allocation::Place Allocation::find(const c10::DataPtr& pointer) {
  auto* owned = pointer.cast_context<Allocation>(release);
  return owned != nullptr ? Place{*owned, 0} : find(pointer.get());
}

Allocation::Place Allocation::find(const void* token) {
  const std::scoped_lock lock(list_mutex);
  for (Allocation* allocation = newest; allocation != nullptr; allocation = allocation->older_) {
    const auto offset =
        static_cast<std::int64_t>(reinterpret_cast<std::uint64_t>(token) - allocation->token_);
    if (offset >= 0 && offset <= allocation->bytes_) return {*allocation, offset};
  }
  TORCH_CHECK(false, "no storage on frit holds ", token,
              ": to share other memory, use torch_frit's from_dlpack");
}

bool Allocation::has_new_record() {
  const std::scoped_lock lock(list_mutex);
  return std::exchange(known_record_bytes, record_bytes) < record_bytes;
}

void Allocation::forget_record() {
  const std::scoped_lock lock(list_mutex);
  record_bytes = known_record_bytes = 0;
}

const frit::TensorHandle& Allocation::use() {
  is_blank_.store(false, std::memory_order_relaxed);
  return handle_;
}

bool Allocation::try_take_over(const frit::TensorHandle& contents) {
  if (contents.size_bytes() != bytes_ || !is_blank_.exchange(false)) return false;
  handle_ = contents;
  return true;
}

}  // namespace torch_frit
