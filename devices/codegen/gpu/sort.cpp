// `sort`: a merge sort in which no thread waits for another's choice. An element's place after a merge is its
// place in its own run, plus the number of keys before it in the other run, which it finds by bisection.
//
// A merge of long runs does that once, in main memory. To sort from nothing, a block holds a tile of keys in
// shared memory and does it for runs of 1, 2, 4 and so on. A thread keeps its elements throughout, and only
// their places change. Groups are filled up to a power of two with the greatest key, so a tile holds many
// short ones.

#include <algorithm>
#include <bit>

#include "devices/codegen/gpu/forms.h"
#include "devices/codegen/gpu/tile.h"
#include "support/arithmetic.h"

namespace frit::codegen::gpu {
namespace {

constexpr int block_threads = 256;
constexpr int elements_per_thread = sort_tile / block_threads;

/// An equal key does if its run is the earlier.
Value goes_before(Value other, Value key, Value is_earlier) {
  return (other < key) | (is_earlier & equal(other, key));
}

/// How many of a run's keys go before `key`.
Value count_before(Value key, Value length, Value is_earlier, const std::function<Value(Value)>& key_at) {
  const Variable count(length.like(0));
  const Variable left(length);
  key.builder().loop_while([&] { return left.get() > 0; },
                           [&] {
                             const Value half = left.get() >> 1;
                             const Value other = key_at(count.get() + half);
                             const Value is_before = goes_before(other, key, is_earlier);
                             count.set(count.get() + select(is_before, half + 1, 0));
                             left.set(select(is_before, left.get() - half - 1, half));
                           });
  return count.get();
}

class Sort final : public Schedule {
 public:
  Sort(const ir::Kernel& kernel, const Dialect& dialect)
      : Schedule(kernel, dialect),
        keys_(std::ranges::find(kernel.code, ir::Step::sort, &ir::Instruction::step)->inputs[1]) {
    add_entry({.max_threads = block_threads, .has_teams = !kernel.merges});
  }

 private:
  int axis() const { return kernel().outer_rank; }

  Geometry shape_launch(std::span<const ir::Word> arguments) const override {
    const std::int64_t rows = tiling().count_units(arguments, Axes::outer(kernel()));
    const std::int64_t length = tiling().count_units(arguments, Axes::inner(kernel()));
    if (kernel().merges)
      return {.blocks = ceil_divide(rows * length, block_threads), .threads = block_threads};
    const auto group = static_cast<std::int64_t>(arguments[kernel().group_argument()]);
    const auto bits =
        static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::min(group, length) - 1)));
    return {.blocks = ceil_divide(rows * ceil_divide(length, group), sort_tile >> bits),
            .threads = block_threads,
            .team_bits = bits};
  }

  /// A place in a row. One that is past the end stands on the first.
  Pack at(const Locator& locator, const Pack& row, Value place) const {
    return locator.locate(place, Axes::inner(kernel()), row);
  }

  /// Stores an element that has that place in that group, if it is kept.
  void move(const Locator& locator, const Pack& element, Value key, Value group, Value place) const {
    const Value kept = locator.argument(kernel().kept_argument());
    Pack destination = element;
    destination.at[axis()] = (group * kept) + place;
    destination.exists = element.exists & (place < kept);
    Tile tile(locator, {destination});
    for (ir::ValueId id = 0; id < kernel().value_count(); ++id) {
      const ir::Instruction& step = kernel().code[id];
      if (step.step == ir::Step::sort) {
        tile.bind(id, {step.inputs[0] == keys_ ? key : evaluate_at(locator, step.inputs[0], element)});
      } else if (step.step == ir::Step::compute || step.step == ir::Step::store) {
        tile.evaluate({&id, 1});
      }
    }
  }

  void emit(Locator& locator, int /*entry*/) const override {
    const Value thread = dialect().thread_index(locator.builder());
    if (kernel().merges) {
      merge(locator, (locator.block() * block_threads) + convert(thread, DType::i64));
    } else {
      sort_tile_of(locator, thread);
    }
  }

  void merge(const Locator& locator, Value number) const {
    const Value length = locator.count_units(Axes::inner(kernel()));
    const Value run = locator.argument(kernel().group_argument()) >> 1;
    const Value row_number = number / length;
    const Pack row = locator.locate(row_number, Axes::outer(kernel()));
    const Value place = number - (row_number * length);
    const Pack element = at(locator, row, place);
    const Value key = evaluate_at(locator, keys_, element);
    const Value own = place / run;
    const Value other = (own ^ 1) * run;
    const Value before = count_before(key, lesser(length - other, run), other < place, [&](Value step) {
      return evaluate_at(locator, keys_, at(locator, row, other + step));
    });
    move(locator, element, key, own >> 1, place - (own * run) + before);
  }

  void sort_tile_of(const Locator& locator, Value thread) const {
    struct Element {
      Pack pack;
      Value key;
      Value group;
      Variable slot;
    };
    Builder& builder = locator.builder();
    const Value bits = convert(locator.parameter(Parameter::Source::team_bits), DType::i32);
    const Value last = (1 << bits) - 1;
    const Value group = locator.argument(kernel().group_argument());
    const Value groups = (locator.count_units(Axes::inner(kernel())) + group - 1) / group;
    std::vector<Element> elements;
    for (int i = 0; i < elements_per_thread; ++i) {
      const Value slot = thread + (i * block_threads);
      const Value number =
          (locator.block() * convert(sort_tile >> bits, DType::i64)) + convert(slot >> bits, DType::i64);
      const Value row = number / groups;
      const Value own = number - (row * groups);
      const Pack pack = at(locator, locator.locate(row, Axes::outer(kernel())),
                           (own * group) + convert(slot & last, DType::i64));
      const Value key = evaluate_at(locator, keys_, pack);
      elements.push_back({pack, select(pack.exists, key, ~key.like(0)), own, Variable(slot)});
    }

    const Pointer tile = builder.shared_array(kernel().code[keys_].dtype, sort_tile);
    builder.loop(bits.like(0), bits, [&](Value level) {
      const Value run = 1 << level;
      for (const Element& element : elements) (tile + element.slot.get()).store(element.key);
      dialect().barrier(builder);
      // The other run's length is a power of two, so the thread's bisections go in step, and overlap.
      std::vector<Variable> places;
      for (const Element& element : elements) places.emplace_back((element.slot.get() & -run) ^ run);
      const auto advance = [&](Value step) {
        for (int i = 0; i < elements_per_thread; ++i) {
          const Value other = (tile + (places[i].get() + step - 1)).load();
          const Value is_earlier = not_equal(elements[i].slot.get() & run, 0);
          places[i].set(places[i].get() + select(goes_before(other, elements[i].key, is_earlier), step, 0));
        }
      };
      builder.loop(level.like(0), level, [&](Value halvings) { advance(run >> (halvings + 1)); });
      advance(run.like(1));
      for (int i = 0; i < elements_per_thread; ++i) {
        const Value slot = elements[i].slot.get();
        elements[i].slot.set((slot & ~run) + places[i].get() - ((slot & -run) ^ run));
      }
      dialect().barrier(builder);
    });
    for (const auto& [pack, key, own, slot] : elements)
      move(locator, pack, key, own, convert(slot.get() & last, DType::i64));
  }

  ir::ValueId keys_;
};

}  // namespace

std::unique_ptr<Schedule> schedule_sort(const ir::Kernel& kernel, const Dialect& dialect) {
  return std::make_unique<Sort>(kernel, dialect);
}

}  // namespace frit::codegen::gpu
