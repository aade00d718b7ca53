#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <mutex>
#include <utility>
#include <vector>

#include <hwy/contrib/sort/vqsort.h>

#include "support/parallel.h"

// A stable radix sort that starts with the most significant digit.
//
// A digit is the top bits of the range that the keys at hand really have, with about as many values as there
// are keys. So the number of passes follows the count and not the width of the keys, equal keys take none,
// and after the first pass each bucket is sorted in cache, by whichever thread is free. Buckets that lie
// wholly beyond the wanted keys are left as they are.
//
// A narrow key above its position is one word, and no two such words are equal. Highway's vectorised
// quicksort takes about half as long over those, so it gets each stretch of them that one thread has to sort
// whole.

namespace frit::devices::cpu {

/// How many chunks of that many keys are worth a thread each.
inline int chunk_count(std::int64_t count, int threads) {
  constexpr std::int64_t min_chunk = 1 << 14;
  return static_cast<int>(std::clamp<std::int64_t>(count / min_chunk, 1, threads));
}

/// Calls `work(chunk, first, end)` for each.
template <class Work>
void in_chunks(std::int64_t count, int threads, const Work& work) {
  const int chunks = chunk_count(count, threads);
  if (chunks == 1) return work(0, 0, count);
  parallel_for(chunks, [&](std::int64_t chunk) {
    work(static_cast<int>(chunk), chunk * count / chunks, (chunk + 1) * count / chunks);
  });
}

template <class Key, class Position>
class RadixSort {
 public:
  struct [[gnu::may_alias]] Item {
    Position position;
    Key key;
  };

  /// Puts the `wanted` least of the items first, in order. `spare` has room for them all.
  static void sort(Item* items, Item* spare, std::int64_t count, std::int64_t wanted, int threads) {
    sort_into(items, items, spare, count, wanted, threads);
  }

 private:
  static constexpr int max_inserted = 20;
  /// With more buckets, the lines that are being written would not all stay in cache.
  static constexpr int max_digit_bits = 11;
  static constexpr int tasks_per_thread = 8;
  static constexpr bool is_word = sizeof(Item) == 8 && std::endian::native == std::endian::little;
  static constexpr int min_quicksorted = 48;

  struct Range {
    Key least = std::numeric_limits<Key>::max();
    Key greatest = 0;

    void add(Key key) {
      least = std::min(least, key);
      greatest = std::max(greatest, key);
    }
  };

  /// It is quick if no item has far to go. `to` may be `from`.
  static void insert(const Item* from, Item* to, std::int64_t count) {
    for (std::int64_t next = 0; next < count; ++next) {
      const Item item = from[next];
      std::int64_t place = next;
      for (; place > 0 && item.key < to[place - 1].key; --place) to[place] = to[place - 1];
      to[place] = item;
    }
  }

  static Range range_of(const Item* items, std::int64_t count, int threads) {
    Range whole;
    std::mutex mutex;
    in_chunks(count, threads, [&](int, std::int64_t first, std::int64_t end) {
      Range own;
      for (std::int64_t i = first; i < end; ++i) own.add(items[i].key);
      const std::scoped_lock lock(mutex);
      whole.add(own.least);
      whole.add(own.greatest);
    });
    return whole;
  }

  /// Deals the items out by `(key - least) >> shift`, and returns where each bucket ends.
  static std::vector<Position> deal(const Item* from, Item* to, std::int64_t count, Range range, int shift,
                                    int threads) {
    const std::int64_t buckets = static_cast<std::int64_t>((range.greatest - range.least) >> shift) + 1;
    const int chunks = chunk_count(count, threads);
    std::vector<Position> places(buckets * chunks);
    const auto for_each_item = [&](const auto& visit) {
      in_chunks(count, threads,
                [&, least = range.least, shift, from](int chunk, std::int64_t first, std::int64_t end) {
                  Position* const own = &places[(chunks - 1 - chunk) * buckets];
                  for (std::int64_t i = first; i < end; ++i)
                    visit(from[i], own[(from[i].key - least) >> shift]);
                });
    };
    for_each_item([](Item, Position& size) { ++size; });
    Position start = 0;
    for (std::int64_t bucket = 0; bucket < buckets; ++bucket) {
      for (int row = chunks - 1; row >= 0; --row)
        start += std::exchange(places[(row * buckets) + bucket], start);
    }
    for_each_item([to](Item item, Position& place) { to[place++] = item; });
    places.resize(buckets);  // Those of the last chunk.
    return places;
  }

  /// The items are in `from`, and `other` is as long. `result` is one of the two.
  static void sort_into(Item* result, Item* from, Item* other, std::int64_t count, std::int64_t wanted,
                        int threads) {
    if (count <= max_inserted) return insert(from, result, count);
    const Range range = range_of(from, count, threads);
    if (range.least == range.greatest) return insert(from, result, std::min(count, wanted));
    const int digit_bits = std::min<int>(std::bit_width(static_cast<std::uint64_t>(count)), max_digit_bits);
    const int shift =
        std::max(static_cast<int>(std::bit_width(range.greatest - range.least)) - digit_bits, 0);
    if (is_word && shift > 0 && count >= min_quicksorted && wanted * 2 > count &&
        chunk_count(count, threads) == 1) {
      if (result != from) std::copy_n(from, count, result);
      return hwy::Sorter()(reinterpret_cast<std::uint64_t*>(result), count, hwy::SortAscending());
    }
    const std::vector<Position> ends = deal(from, other, count, range, shift, threads);

    // Neighbouring small buckets are finished together.
    const auto finish = [&](std::int64_t first, std::int64_t end) {
      auto bucket = std::ranges::lower_bound(ends, first);
      std::int64_t done = first == 0 ? 0 : *bucket++;
      std::int64_t start = done;
      for (; start < end; start = *bucket++) {
        const std::int64_t size = *bucket - start;
        if (size <= max_inserted || shift == 0) continue;
        insert(other + done, result + done, start - done);
        sort_into(result + start, other + start, from + start, size, wanted - start, 1);
        done = *bucket;
      }
      insert(other + done, result + done, start - done);
    };
    const std::int64_t end = std::min(count, wanted);
    in_chunks(end, threads == 1 ? 1 : threads * tasks_per_thread,
              [&](int, std::int64_t first, std::int64_t last) { finish(first, last); });
  }
};

}  // namespace frit::devices::cpu
