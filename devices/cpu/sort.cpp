#include "devices/cpu/sort.h"

#include <limits>
#include <new>

#include "devices/cpu/box.h"
#include "devices/cpu/memory.h"
#include "devices/cpu/radix_sort.h"
#include "support/parallel.h"

namespace frit::devices::cpu {
namespace {

constexpr std::int64_t min_task_keys = 1 << 12;
constexpr int tasks_per_thread = 4;
/// Up to one in this many, the least keys are sifted out before any is sorted.
constexpr std::int64_t min_keys_per_sifted = 16;

/// A row of the kernel's keys or of its result.
template <class T>
struct Row {
  T* data;
  std::int64_t stride;

  T& operator[](std::int64_t place) const { return data[place * stride]; }
};

template <class Key, class Position>
class RowSorter {
 public:
  using Sorter = RadixSort<Key, Position>;
  using Item = typename Sorter::Item;

  RowSorter(std::int64_t length, std::int64_t kept, std::int64_t result_stride)
      : length_(length),
        kept_(kept),
        room_(kept * min_keys_per_sifted <= length ? std::min((2 * kept) + 12, length) : length),
        borrows_result_(kept == length && result_stride == 1 && sizeof(Item) == sizeof(std::int64_t)),
        items_(static_cast<Item*>(HostMemory().reserve(bytes()))) {
    if (items_ == nullptr) throw std::bad_alloc();
  }
  ~RowSorter() { HostMemory().unreserve(items_, bytes()); }
  RowSorter(const RowSorter&) = delete;
  RowSorter& operator=(const RowSorter&) = delete;

  void run(Row<const Key> keys, Row<std::int64_t> result, int threads) {
    Item* const items = items_;
    Item* const spare = borrows_result_ ? reinterpret_cast<Item*>(result.data) : items + room_;
    std::int64_t count = room_;
    in_chunks(room_, threads, [&](int, std::int64_t first, std::int64_t end) {
      for (std::int64_t i = first; i < end; ++i) items[i] = {static_cast<Position>(i), keys[i]};
    });
    // Whenever the room is full, all but the least are dropped, and their greatest bars most of those to
    // come.
    for (std::int64_t next = room_; next < length_;) {
      Sorter::sort(items, spare, count, kept_, 1);
      const Key bar = items[kept_ - 1].key;
      for (count = kept_; next < length_ && count < room_; ++next) {
        if (keys[next] < bar) [[unlikely]]
          items[count++] = {static_cast<Position>(next), keys[next]};
      }
    }
    Sorter::sort(items, spare, count, kept_, threads);
    in_chunks(kept_, threads, [&](int, std::int64_t first, std::int64_t end) {
      for (std::int64_t i = first; i < end; ++i) result[i] = static_cast<std::int64_t>(items[i].position);
    });
  }

 private:
  std::int64_t bytes() const {
    return (borrows_result_ ? 1 : 2) * room_ * static_cast<std::int64_t>(sizeof(Item));
  }

  std::int64_t length_;
  std::int64_t kept_;
  std::int64_t room_;
  bool borrows_result_;  ///< As the spare room of the sort.
  Item* items_;          ///< They may be too many for a thread to keep as its scratch.
};

class Sort : public Routine {
 public:
  explicit Sort(const ir::Kernel& kernel) : Routine(kernel, min_task_keys) {}

  void run(Arguments arguments, int threads) const override {
    const bool is_short = extent_of(arguments, axis_) <= std::numeric_limits<std::uint32_t>::max();
    if (load_.dtype == DType::u64) return sort_rows<std::uint64_t, std::uint64_t>(arguments, threads);
    return is_short ? sort_rows<std::uint32_t, std::uint32_t>(arguments, threads)
                    : sort_rows<std::uint32_t, std::uint64_t>(arguments, threads);
  }

 private:
  template <class T>
  Row<T> row_of(const ir::Instruction& access, Arguments arguments, const Box& box) const {
    return {reinterpret_cast<T*>(base_at(kernel(), arguments, access, box)),
            static_cast<std::int64_t>(arguments[kernel().stride_argument(access.slot, axis_)])};
  }

  template <class Key, class Position>
  void sort_rows(Arguments arguments, int threads) const {
    const Box whole = Box::of(kernel(), arguments);
    const std::int64_t rows = whole.points(kernel().outer_axes());
    // Threads take whole rows if there are enough to go round, and else share each.
    const bool shares_rows = rows < threads;
    const std::int64_t tasks =
        shares_rows ? 1 : std::min(task_count(arguments, threads, tasks_per_thread), rows);
    parallel_for(tasks, [&](std::int64_t task) {
      RowSorter<Key, Position> sorter(whole.extents[axis_],
                                      static_cast<std::int64_t>(arguments[kernel().kept_argument()]),
                                      row_of<std::int64_t>(store_, arguments, whole).stride);
      for (std::int64_t row = task * rows / tasks; row < (task + 1) * rows / tasks; ++row) {
        Box box = whole;
        std::int64_t digits = row;
        for (int axis = axis_ - 1; axis >= 0; --axis) box.take_block(axis, 1, digits);
        sorter.run(row_of<const Key>(load_, arguments, box), row_of<std::int64_t>(store_, arguments, box),
                   shares_rows ? threads : 1);
      }
    });
  }

  const ir::Instruction& load_ = kernel().code.front();
  const ir::Instruction& store_ = kernel().code.back();
  int axis_ = kernel().outer_rank;
};

}  // namespace

std::unique_ptr<Routine> load_sort(const ir::Kernel& kernel) { return std::make_unique<Sort>(kernel); }

}  // namespace frit::devices::cpu
