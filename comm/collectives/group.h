// The ranks of one replica. Every rank must make the same calls in the same order, from its main thread.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/backend.h"

namespace shardwise::collectives {

class Group : public kernels::Reducer {
 public:
  [[nodiscard]] int32_t rank() const { return rank_; }
  [[nodiscard]] int32_t size() const { return size_; }
  [[nodiscard]] bool is_leader() const { return rank_ == 0; }

  // Every rank's bytes, in rank order. A rank may wait here for hours, and uses next to no CPU meanwhile.
  virtual std::vector<std::string> all_gather(std::string_view bytes) = 0;

  // Ends every rank at once, for a failure that the others cannot be told of.
  [[noreturn]] virtual void abort() = 0;

 protected:
  Group(int32_t rank, int32_t size) : rank_(rank), size_(size) {}

 private:
  int32_t rank_;
  int32_t size_;
};

// Joins the MPI job that started this process. Without one, the group is this process alone, and MPI is not
// started. Ranks on one host exchange data through shared memory, unless SHARDWISE_COLLECTIVES is "mpi".
std::unique_ptr<Group> join_group();

}  // namespace shardwise::collectives
