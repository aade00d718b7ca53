// The collectives of a transport that only sends and receives.

#include <algorithm>
#include <vector>

#include <frit/transport.h>

#include "runtime/distributed/combine.h"
#include "runtime/distributed/pairwise.h"

namespace frit {
namespace {

/// A function that gives each rank's share of whole elements. The shares differ by one at most.
template <class Byte>
auto parts_of(std::span<Byte> whole, int ranks, int element_bytes = 1) {
  return [=](int rank) {
    const auto start = [&](int each) { return whole.size() / element_bytes * each / ranks * element_bytes; };
    return whole.subspan(start(rank), start(rank + 1) - start(rank));
  };
}

/// Every rank gets `outgoing(that rank)`, and what it sends goes to `incoming(that rank)`.
void exchange(Transport& transport, const auto& outgoing, const auto& incoming) {
  const int rank = transport.rank();
  if (outgoing(rank).data() != incoming(rank).data())
    std::ranges::copy(outgoing(rank), incoming(rank).begin());
  const auto send = [&](int peer) {
    if (!outgoing(peer).empty()) transport.send(peer, Transport::collective_tag, outgoing(peer));
  };
  const auto receive = [&](int peer) {
    if (!incoming(peer).empty()) transport.receive(peer, Transport::collective_tag, incoming(peer));
  };
  distributed::with_each_peer(rank, transport.size(), send, receive);
}

void reduce_parts(Transport& transport, const auto& outgoing, std::span<std::byte> total, DType dtype,
                  Reduction reduction) {
  std::vector<std::byte> memory(total.size() * transport.size());
  const auto term = parts_of(std::span(memory), transport.size());
  exchange(transport, outgoing, term);
  std::ranges::copy(term(0), total.begin());
  for (int rank = 1; rank < transport.size(); ++rank)
    distributed::combine(dtype, reduction, total, term(rank).data());
}

}  // namespace

void Transport::all_reduce(std::span<std::byte> bytes, DType dtype, Reduction reduction) {
  const auto part = parts_of(bytes, size(), size_of(dtype));
  reduce_parts(*this, part, part(rank()), dtype, reduction);
  exchange(*this, [&](int /*peer*/) { return part(rank()); }, part);
}

void Transport::broadcast(std::span<std::byte> bytes, int root) {
  if (rank() != root) return receive(root, collective_tag, bytes);
  for (int peer = 0; peer < size(); ++peer) {
    if (peer != root) send(peer, collective_tag, bytes);
  }
}

void Transport::all_gather(std::span<const std::byte> part, std::span<std::byte> whole) {
  exchange(*this, [&](int /*peer*/) { return part; }, parts_of(whole, size()));
}

void Transport::reduce_scatter(std::span<const std::byte> whole, std::span<std::byte> part, DType dtype,
                               Reduction reduction) {
  reduce_parts(*this, parts_of(whole, size()), part, dtype, reduction);
}

void Transport::all_to_all(std::span<const std::byte> input, std::span<std::byte> output) {
  exchange(*this, parts_of(input, size()), parts_of(output, size()));
}

}  // namespace frit
