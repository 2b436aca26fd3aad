#include "worker/engine/block_pool.h"

#include <gmock/gmock.h>

namespace shardwise::worker {
namespace {

// Uses a block for a prompt of its own, and leaves it to the prefix cache.
BlockId leave_cached(BlockPool& pool, int32_t token) {
  const BlockId block = pool.allocate();
  const std::array<int32_t, kernels::kBlockTokens> tokens{token};
  pool.cache().insert(kEmptyPrefix, tokens, block);
  pool.release(block);
  return block;
}

TEST(BlockPool, OnlyRunningRequestsGoBeyondTheRetainedBlocks) {
  BlockPool pool(10, /*retained_blocks=*/2);
  std::vector<BlockId> blocks;
  for (int32_t token = 0; token < 4; ++token) blocks.push_back(leave_cached(pool, token));
  for (int32_t running = 0; running < 3; ++running) blocks.push_back(pool.allocate());
  EXPECT_THAT(blocks, testing::ElementsAre(0, 1, 0, 1, 0, 1, 2));
}

}  // namespace
}  // namespace shardwise::worker
