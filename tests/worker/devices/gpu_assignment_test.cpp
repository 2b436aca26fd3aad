#include "worker/devices/gpu_assignment.h"

#include <gmock/gmock.h>

#include <fstream>

#include "tests/support/temporary_folder.h"
#include "worker/devices/gpu_search.h"

namespace shardwise::worker {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Each letter is the uuid of a GPU that the rank sees.
GpuOffer seeing(std::string_view uuids, const std::string& host = "one") {
  GpuOffer offer{.host = host, .absence = "no driver"};
  for (const char uuid : uuids) {
    offer.gpus.push_back({.index = static_cast<int32_t>(offer.gpus.size()), .name = "T4", .uuid = {uuid}});
  }
  return offer;
}

// The ranks' uuids, or the refusal.
std::string assignment_of(const std::vector<GpuOffer>& ranks) {
  try {
    std::string uuids;
    for (const Gpu& gpu : assign_gpus(ranks)) uuids += gpu.uuid;
    return uuids;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

TEST(GpuAssignment, TheRanksOfEachHostTakeItsGpusInTurn) {
  EXPECT_EQ(assignment_of({seeing("abc"), seeing("xy", "two"), seeing("abc"), seeing("xy", "two")}), "axby");
  EXPECT_EQ(assignment_of({seeing(""), seeing("")}), "");
}

TEST(GpuAssignment, RanksThatAreShownTheirOwnGpusTakeThose) {
  EXPECT_EQ(assignment_of({seeing("c"), seeing("a"), seeing("b")}), "cab");
  EXPECT_EQ(assignment_of({seeing("ab"), seeing("cd"), seeing("ab"), seeing("cd")}), "acbd");
}

TEST(GpuAssignment, RefusesTwoRanksOnOneGpu) {
  EXPECT_THAT(assignment_of({seeing("ab"), seeing("ab"), seeing("ab")}),
              HasSubstr("too few GPUs on one: ranks 0 and 2"));
  EXPECT_THAT(assignment_of({seeing("ab"), seeing("a")}), HasSubstr("ranks 0 and 1"));
}

TEST(GpuAssignment, SharesAGpuOnlyWhereNcclWould) {
  std::vector ranks{seeing("a"), seeing("a")};
  ranks[0].nccl_host = ranks[1].nccl_host = "same";
  EXPECT_THAT(assignment_of(ranks), HasSubstr("too few GPUs"));
  ranks[1].nccl_host = "other";
  EXPECT_EQ(assignment_of(ranks), "aa");
  ranks = {seeing("a"), seeing("a")};
  ranks[0].nccl_allows_sharing = ranks[1].nccl_allows_sharing = true;
  EXPECT_EQ(assignment_of(ranks), "aa");
}

TEST(GpuAssignment, NamesRanksThatDisagree) {
  EXPECT_THAT(assignment_of({seeing("", "two"), seeing("a")}),
              AllOf(HasSubstr("rank 1 on one has a GPU"), HasSubstr("rank 0 on two has none: no driver")));
}

TEST(GpuSearch, TellsAGpuFromNvidiasOtherCards) {
  const TemporaryFolder root;
  const auto add_card = [&](const char* slot, const char* vendor, const char* kind) {
    const std::filesystem::path card = root.path() / "sys/bus/pci/devices" / slot;
    create_directories(card);
    std::ofstream(card / "vendor") << vendor << "\n";
    std::ofstream(card / "class") << kind << "\n";
  };
  EXPECT_FALSE(has_nvidia_card(root.path()));
  add_card("display", "0x8086", "0x030000");
  add_card("audio", "0x10de", "0x040300");
  EXPECT_FALSE(has_nvidia_card(root.path()));
  add_card("tesla", "0x10de", "0x030200");
  EXPECT_TRUE(has_nvidia_card(root.path()));
}

}  // namespace
}  // namespace shardwise::worker
