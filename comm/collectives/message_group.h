// Ranks on several hosts, joined by MPI messages.
#pragma once

#include "comm/collectives/mpi_session.h"

namespace shardwise::collectives {

class MessageGroup final : public MpiGroup {
 public:
  explicit MessageGroup(std::unique_ptr<MpiSession> session) : MpiGroup(std::move(session)) {}

  void all_reduce(std::span<float> values) override;
  std::vector<std::string> all_gather(std::string_view bytes) override;

 private:
  std::vector<float> padded_;
  std::vector<float> received_;
};

}  // namespace shardwise::collectives
