// Ranks on one host. MPI provides the shared memory, and after that is not called.
#pragma once

#include <mpi.h>

#include "comm/collectives/mpi_session.h"
#include "kernels/barrier.h"

namespace shardwise::collectives {

// In a round each rank fills its own slot, all meet at the barrier, and each reads every slot. Rounds
// alternate between two sets of slots, so one barrier is enough: nobody refills a set until all have left it.
class SharedMemoryGroup final : public MpiGroup {
 public:
  explicit SharedMemoryGroup(std::unique_ptr<MpiSession> session);
  ~SharedMemoryGroup() override;

  void all_reduce(std::span<float> values) override;
  std::vector<std::string> all_gather(std::string_view bytes) override;

 private:
  // Small enough to stay in the caches, and for the 64 MB of /dev/shm that containers get.
  static constexpr size_t kSlotBytes = 128 << 10;

  // Returns the first rank's slot of the next round; the others follow it.
  char* start_round();

  MPI_Win window_ = MPI_WIN_NULL;
  kernels::Barrier* barrier_ = nullptr;
  char* slots_ = nullptr;  // [2][ranks][kSlotBytes]
  size_t round_ = 0;
};

}  // namespace shardwise::collectives
