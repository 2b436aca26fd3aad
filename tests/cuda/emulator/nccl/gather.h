// An all-gather over MPI that never blocks, as the rest of the emulated NCCL must not.
#pragma once

#include <mpi.h>

#include <span>
#include <utility>
#include <vector>

namespace shardwise::emulator {

inline bool has_finished(MPI_Request& request) {
  int done = 0;
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

// MPI cannot cancel one, so it must outlive an exchange that is abandoned.
template <typename Element>
class Gather {
 public:
  // The first call starts the exchange. True once `all` holds every rank's part; the next call starts
  // another.
  bool advance(MPI_Comm ranks, std::span<const Element> own) {
    if (!std::exchange(started_, true)) {
      int size = 0;
      MPI_Comm_size(ranks, &size);
      own_.assign(own.begin(), own.end());
      all_.resize(own.size() * size);
      const auto bytes = static_cast<int>(own.size_bytes());
      MPI_Iallgather(own_.data(), bytes, MPI_BYTE, all_.data(), bytes, MPI_BYTE, ranks, &request_);
    }
    started_ = !has_finished(request_);
    return !started_;
  }

  [[nodiscard]] const std::vector<Element>& all() const { return all_; }

 private:
  bool started_ = false;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::vector<Element> own_;
  std::vector<Element> all_;
};

}  // namespace shardwise::emulator
