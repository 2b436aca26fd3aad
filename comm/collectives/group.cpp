#include "comm/collectives/group.h"

#include <cstdlib>

#include "comm/collectives/message_group.h"
#include "comm/collectives/shared_memory_group.h"

namespace shardwise::collectives {
namespace {

class LoneGroup final : public Group {
 public:
  LoneGroup() : Group(0, 1) {}

  void all_reduce(std::span<float> /*values*/) override {}
  std::vector<std::string> all_gather(std::string_view bytes) override { return {std::string(bytes)}; }
  [[noreturn]] void abort() override { std::_Exit(1); }
};

bool variable_is(const char* name, std::string_view value) {
  const char* const found = std::getenv(name);
  return found != nullptr && found == value;
}

// mpirun and Slurm's srun number their processes through PMIx or PMI.
bool launched_as_rank() { return std::getenv("PMIX_RANK") != nullptr || std::getenv("PMI_RANK") != nullptr; }

}  // namespace

std::unique_ptr<Group> join_group() {
  if (!launched_as_rank()) return std::make_unique<LoneGroup>();
  auto session = std::make_unique<MpiSession>();
  if (session->on_one_host() && !variable_is("SHARDWISE_COLLECTIVES", "mpi")) {
    return std::make_unique<SharedMemoryGroup>(std::move(session));
  }
  return std::make_unique<MessageGroup>(std::move(session));
}

}  // namespace shardwise::collectives
