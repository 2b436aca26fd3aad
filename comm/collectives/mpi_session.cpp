#include "comm/collectives/mpi_session.h"

#include <mpi.h>

#include <cstdlib>
#include <stdexcept>

namespace shardwise::collectives {

MpiSession::MpiSession() {
  int granted = MPI_THREAD_SINGLE;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
  if (granted < MPI_THREAD_FUNNELED) throw std::runtime_error("this MPI library does not allow threads");
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
}

MpiSession::~MpiSession() { MPI_Finalize(); }

bool MpiSession::on_one_host() const {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  int ranks_on_host = 0;
  MPI_Comm_size(host, &ranks_on_host);
  MPI_Comm_free(&host);
  return ranks_on_host == size_;
}

void MpiGroup::abort() {
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::_Exit(1);
}

void MpiGroup::sum_in_rank_order(const float* parts, size_t stride, std::span<float> sums) const {
  const float* so_far = parts;
  for (int32_t rank = 1; rank < size(); ++rank) {
    const float* const part = parts + rank * stride;
    for (size_t index = 0; index < sums.size(); ++index) sums[index] = so_far[index] + part[index];
    so_far = sums.data();
  }
}

}  // namespace shardwise::collectives
