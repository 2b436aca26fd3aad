#pragma once

#include <memory>

#include "comm/collectives/group.h"

namespace shardwise::collectives {

// MPI from its start to its end. MPI's default error handler ends the whole job, so no result is checked.
// The process dies with its launcher, because it would otherwise wait for its peers for ever.
class MpiSession {
 public:
  MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession();

  [[nodiscard]] int32_t rank() const { return rank_; }
  [[nodiscard]] int32_t size() const { return size_; }
  [[nodiscard]] bool on_one_host() const;

 private:
  int32_t rank_ = 0;
  int32_t size_ = 0;
};

// What the groups that run under MPI share.
class MpiGroup : public Group {
 public:
  [[noreturn]] void abort() final;

 protected:
  explicit MpiGroup(std::unique_ptr<MpiSession> session)
      : Group(session->rank(), session->size()), session_(std::move(session)) {}

  // sums = part 0 + part 1 + ..., added in that order. A rank's part starts `stride` floats after the last's.
  void sum_in_rank_order(const float* parts, size_t stride, std::span<float> sums) const;

 private:
  std::unique_ptr<MpiSession> session_;
};

}  // namespace shardwise::collectives
