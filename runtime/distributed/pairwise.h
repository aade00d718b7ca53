#pragma once

namespace frit::distributed {

/// Calls `send(peer)` and `receive(peer)` for each other rank, in an order in which all ranks can do so even
/// if every send waits for its receive.
void with_each_peer(int rank, int size, const auto& send, const auto& receive) {
  for (int round = 0; round < size; ++round) {
    const int peer = (round + size - rank) % size;
    if (rank < peer) send(peer);
    if (rank != peer) receive(peer);
    if (rank > peer) send(peer);
  }
}

}  // namespace frit::distributed
