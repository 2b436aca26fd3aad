// Runs alone, and under mpirun with each kind of group. Checks never return early, which would strand the
// peers.
#include "comm/collectives/group.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <ctime>
#include <thread>

namespace shardwise::collectives {
namespace {

std::unique_ptr<Group> group;

class GroupTest : public testing::Test {
 protected:
  static void SetUpTestSuite() { group = join_group(); }
  static void TearDownTestSuite() { group.reset(); }
};

// Of such different sizes that the order of additions shows in the sum.
float contribution(int32_t rank, size_t index) {
  return std::sin(static_cast<float>(index + 1) * static_cast<float>(rank + 1)) * (rank == 1 ? 1e4F : 1.0F);
}

TEST_F(GroupTest, AllReduceSumsInRankOrderAtAnyLength) {
  for (const size_t length : {0, 1, 2, 1000, 32768, 32769, 250000}) {
    std::vector<float> values(length);
    std::vector<float> expected(length);
    for (size_t index = 0; index < length; ++index) {
      values[index] = contribution(group->rank(), index);
      for (int32_t rank = 0; rank < group->size(); ++rank) expected[index] += contribution(rank, index);
    }
    group->all_reduce(values);
    EXPECT_TRUE(values == expected) << "length " << length;
  }
}

TEST_F(GroupTest, AllGatherCarriesUnequalMessages) {
  const auto message = [](int32_t rank, size_t unit) {
    std::string bytes((rank + 2) % 3 * unit, '\0');
    for (size_t index = 0; index < bytes.size(); ++index)
      bytes[index] = static_cast<char>(index % 251 + rank);
    return bytes;
  };
  for (const size_t unit : {0, 5, 131064, 300001}) {
    std::vector<std::string> expected;
    for (int32_t rank = 0; rank < group->size(); ++rank) expected.push_back(message(rank, unit));
    EXPECT_TRUE(group->all_gather(message(group->rank(), unit)) == expected) << "unit " << unit;
  }
}

TEST_F(GroupTest, AWaitingRankSleeps) {
  const std::clock_t start = std::clock();
  if (group->is_leader()) std::this_thread::sleep_for(std::chrono::milliseconds(500));
  group->all_gather({});
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 10);
}

}  // namespace
}  // namespace shardwise::collectives
