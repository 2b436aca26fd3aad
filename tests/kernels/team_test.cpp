#include "kernels/team.h"

#include <gtest/gtest.h>

namespace shardwise::kernels {
namespace {

TEST(Team, EachLoopCoversEveryItemOnceBeforeTheNextStarts) {
  for (const int32_t size : {1, 2, 7}) {
    Team team(size);
    std::vector<std::atomic<int32_t>> visits(50);
    std::atomic<int32_t> early_or_repeated{0};
    // Loop n covers n items, so item i has been visited in every loop from 49 down to i + 1.
    for (int32_t first : {49, 24}) {
      team.run([&](Team::Member& member) {
        for (int32_t count = first; count > first - 25; --count) {
          member.share(count,
                       [&](int32_t item) { early_or_repeated += visits[item]++ != 49 - count ? 1 : 0; });
        }
      });
    }
    EXPECT_EQ(early_or_repeated, 0);
    for (int32_t item = 0; item < 50; ++item) EXPECT_EQ(visits[item], 49 - item);
  }
}

}  // namespace
}  // namespace shardwise::kernels
