#include "comm/collectives/mpi_session.h"

#include <mpi.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace shardwise::collectives {
namespace {

// Never freed, so that the signal handler may run at any time.
const std::vector<std::string>* mapped_segments = nullptr;

// The files behind Open MPI's shared-memory transport, as versions 4 and 5 name them.
std::vector<std::string> find_mapped_segments() {
  std::vector<std::string> paths;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/vader_segment.") != std::string::npos || line.find("/sm_segment.") != std::string::npos) {
      paths.push_back(line.substr(line.find('/')));
    }
  }
  return paths;
}

// Removing them is mpirun's job, which a killed one cannot do.
void die_with_launcher(int /*signal*/) {
  for (const std::string& path : *mapped_segments) unlink(path.c_str());
  _exit(1);
}

}  // namespace

MpiSession::MpiSession() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  int granted = MPI_THREAD_SINGLE;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
  if (granted < MPI_THREAD_FUNNELED) throw std::runtime_error("this MPI library does not allow threads");
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  mapped_segments = new std::vector(find_mapped_segments());
  std::signal(SIGRTMIN, die_with_launcher);
  prctl(PR_SET_PDEATHSIG, SIGRTMIN);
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
