#include "comm/collectives/message_group.h"

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <thread>

namespace shardwise::collectives {
namespace {

// MPI's own waits spin for as long as they last. A nap is a tenth of the wait so far, so it adds little
// delay.
void wait_politely(MPI_Request& request) {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration kSpinTime = std::chrono::milliseconds(3);
  constexpr Clock::duration kLongestNap = std::chrono::milliseconds(20);
  const auto start = Clock::now();
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    const auto waited = Clock::now() - start;
    if (waited > kSpinTime) std::this_thread::sleep_for(std::min(waited / 10, kLongestNap));
  }
}

}  // namespace

// Not MPI_Allreduce, which picks its order of additions by the length. Each rank sums one part for all.
void MessageGroup::all_reduce(std::span<float> values) {
  const int part = kernels::divide_up(static_cast<int>(values.size()), size());
  padded_.assign(values.begin(), values.end());
  padded_.resize(static_cast<size_t>(part) * size());
  received_.resize(padded_.size());
  MPI_Alltoall(padded_.data(), part, MPI_FLOAT, received_.data(), part, MPI_FLOAT, MPI_COMM_WORLD);
  sum_in_rank_order(received_.data(), part,
                    std::span(padded_).subspan(static_cast<size_t>(part) * rank(), part));
  MPI_Allgather(MPI_IN_PLACE, part, MPI_FLOAT, padded_.data(), part, MPI_FLOAT, MPI_COMM_WORLD);
  std::copy_n(padded_.begin(), values.size(), values.begin());
}

std::vector<std::string> MessageGroup::all_gather(std::string_view bytes) {
  const auto own_size = static_cast<int>(bytes.size());
  std::vector<int> sizes(size());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgather(&own_size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD, &request);
  wait_politely(request);

  std::vector<int> offsets(size());
  std::exclusive_scan(sizes.begin(), sizes.end(), offsets.begin(), 0);
  std::string joined(offsets.back() + sizes.back(), '\0');
  MPI_Allgatherv(bytes.data(), own_size, MPI_BYTE, joined.data(), sizes.data(), offsets.data(), MPI_BYTE,
                 MPI_COMM_WORLD);
  std::vector<std::string> gathered;
  for (int32_t sender = 0; sender < size(); ++sender)
    gathered.push_back(joined.substr(offsets[sender], sizes[sender]));
  return gathered;
}

}  // namespace shardwise::collectives
