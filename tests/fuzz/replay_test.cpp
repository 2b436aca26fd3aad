#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/targets.h"

namespace shardwise::fuzz {
namespace {

// An exact allocation, so that a sanitizer sees any read past its end.
std::vector<char> mutated(const std::string& seed, std::mt19937& random) {
  std::string bytes = seed;
  for (auto changes = 1 + random() % 3; changes > 0; --changes)
    bytes[random() % bytes.size()] ^= static_cast<char>(1 << random() % 8);
  if (random() % 4 == 0) bytes.erase(random() % bytes.size(), random() % 16);
  return {bytes.begin(), bytes.end()};
}

TEST(ReplayTest, SeedsAreReadAndTheirMutationsAreReadOrRefused) {
  constexpr int kMutations = 300;
  std::mt19937 random(5);
  for (const Target& target : targets()) {
    SCOPED_TRACE(target.name);
    for (const std::string& seed : target.seeds) {
      ASSERT_NO_THROW(target.run(seed));
      int refused = 0;
      for (int round = 0; round < kMutations; ++round) {
        const std::vector<char> bytes = mutated(seed, random);
        if (!target.accepts({bytes.data(), bytes.size()})) ++refused;
      }
      EXPECT_GT(refused, 0);
    }
  }
}

}  // namespace
}  // namespace shardwise::fuzz
