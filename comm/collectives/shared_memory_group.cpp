#include "comm/collectives/shared_memory_group.h"

#include <algorithm>
#include <cstring>
#include <new>

namespace shardwise::collectives {

using kernels::Barrier;

SharedMemoryGroup::SharedMemoryGroup(std::unique_ptr<MpiSession> session) : MpiGroup(std::move(session)) {
  const size_t needed = sizeof(Barrier) + 2 * kSlotBytes * size();
  size_t space = needed + alignof(Barrier);
  void* memory = nullptr;
  MPI_Win_allocate_shared(is_leader() ? static_cast<MPI_Aint>(space) : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                          &memory, &window_);
  MPI_Aint leader_bytes = 0;
  int unit = 0;
  MPI_Win_shared_query(window_, 0, &leader_bytes, &unit, &memory);
  std::align(alignof(Barrier), needed, memory, space);  // Mappings start on a page, so the ranks agree.
  barrier_ = is_leader() ? new (memory) Barrier(size()) : static_cast<Barrier*>(memory);
  slots_ = static_cast<char*>(memory) + sizeof(Barrier);
  MPI_Barrier(MPI_COMM_WORLD);
}

SharedMemoryGroup::~SharedMemoryGroup() { MPI_Win_free(&window_); }

char* SharedMemoryGroup::start_round() { return slots_ + round_++ % 2 * size() * kSlotBytes; }

void SharedMemoryGroup::all_reduce(std::span<float> values) {
  constexpr size_t kSlotFloats = kSlotBytes / sizeof(float);
  for (size_t first = 0; first < values.size(); first += kSlotFloats) {
    const std::span<float> piece = values.subspan(first, std::min(kSlotFloats, values.size() - first));
    auto* const slots = reinterpret_cast<float*>(start_round());
    std::ranges::copy(piece, slots + rank() * kSlotFloats);
    barrier_->arrive_and_wait();
    sum_in_rank_order(slots, kSlotFloats, piece);
  }
}

// A slot holds how many bytes its rank has left to send, then as many of them as fit.
std::vector<std::string> SharedMemoryGroup::all_gather(std::string_view bytes) {
  constexpr size_t kCapacity = kSlotBytes - sizeof(size_t);
  std::vector<std::string> gathered(size());
  for (bool more = true; more;) {
    char* const slots = start_round();
    size_t left = bytes.size();
    std::memcpy(slots + rank() * kSlotBytes, &left, sizeof left);
    bytes.remove_prefix(bytes.copy(slots + rank() * kSlotBytes + sizeof left, kCapacity));
    barrier_->arrive_and_wait();
    more = false;
    for (int32_t sender = 0; sender < size(); ++sender) {
      const char* const slot = slots + sender * kSlotBytes;
      std::memcpy(&left, slot, sizeof left);
      gathered[sender].append(slot + sizeof left, std::min(left, kCapacity));
      more |= left > kCapacity;
    }
  }
  return gathered;
}

}  // namespace shardwise::collectives
