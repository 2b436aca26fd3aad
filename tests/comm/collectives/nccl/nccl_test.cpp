// Runs under mpirun, on the emulator. Checks never return early, which would strand the peers.
#include <gmock/gmock.h>

#include "comm/collectives/nccl/nccl_reducer.h"
#include "tests/cuda/emulator/settings.h"

namespace shardwise::collectives {
namespace {

using namespace kernels;
using cuda::Seconds;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Seconds kShortTimeout{1.5};
constexpr Seconds kLongTimeout{60};
constexpr int kSelfTestSums = 2;

std::unique_ptr<Group> group;

class NcclTest : public testing::Test {
 protected:
  static constexpr int32_t kRows = 8;

  static void SetUpTestSuite() { group = join_group(); }
  static void TearDownTestSuite() { group.reset(); }

  NcclTest() {
    emulator::settings().gpus.clear();
    for (int slot = 0; slot < group->size(); ++slot) emulator::settings().gpus.push_back({slot, 75});
    cuda::check(cudaSetDevice(group->rank()), "opening the GPU");
    plant("");
    group->all_gather({});
  }

  static void plant(const char* fault, int healthy_sums = 0) {
    emulator::settings().nccl_fault = fault;
    emulator::settings().healthy_sums = healthy_sums;
  }

  static void expect_no_start(const testing::Matcher<std::string>& message) {
    EXPECT_THAT([] { connect_gpus(*group, kShortTimeout); }, ThrowsMessage<std::runtime_error>(message));
  }

  void start(Seconds timeout) {
    backend_ = cuda::make_backend({.timeout = timeout}, connect_gpus(*group, timeout));
    backend_->load(shard_, {.blocks = kRows});
  }

  // The first value of each row, after a decode step of so many sums. Row r starts as r + rank.
  std::vector<float> decode(int32_t rows, int32_t sums = 1) {
    const size_t stride = buffer_.stride / sizeof(float);
    std::vector<float> values(rows * stride);
    Batch batch;
    for (int32_t row = 0; row < rows; ++row) {
      values[row * stride] = static_cast<float>(row + group->rank());
      batch.tokens.push_back(0);
      batch.sequences.push_back({.first_row = row, .row_count = 1, .first_block = row});
      batch.block_tables.push_back(row);
    }
    backend_->write(buffer_, std::as_bytes(std::span(values)));
    Answers answers;
    backend_->run(Program(sums, AllReduce{.buffer = buffer_}), batch, {}, answers);
    backend_->run({TopCandidates{.input = buffer_, .head = head_, .held = {0, 1}}}, batch, {}, answers);
    backend_->read(buffer_, std::as_writable_bytes(std::span(values)));
    for (int32_t row = 0; row < rows; ++row) values[row] = values[row * stride];
    values.resize(rows);
    return values;
  }

  // Three steps go well, so the fault strikes inside a graph.
  void expect_failed_step(const char* fault, const char* message) {
    plant(fault, kSelfTestSums + 3);
    start(kShortTimeout);
    for (int step = 0; step < 3; ++step) decode(1);
    EXPECT_THAT([&] { decode(1); }, ThrowsMessage<std::runtime_error>(HasSubstr(message)));
    // Its GPU is stuck, as it would be for the next test too.
    static_cast<void>(backend_.release());
  }

 private:
  const float weight_ = 1;
  Shard shard_{.workspace = Workspace(kRows), .attention = {.layers = 1, .head_size = 2, .groups = {{0, 1}}}};
  Buffer buffer_ = shard_.workspace.add(1, DType::kF32);
  MatrixId head_ =
      shard_.add({.parts = {{reinterpret_cast<const std::byte*>(&weight_), DType::kF32, 1, 1, 4, 4}}});
  std::unique_ptr<Backend> backend_;
};

TEST_F(NcclTest, SumsEagerlyAndInGraphs) {
  start(kLongTimeout);
  const int32_t ranks = group->size();
  const int32_t rank_sum = ranks * (ranks - 1) / 2;
  for (const int32_t rows : {1, 3, 1, 4, 1, 3}) {
    std::vector<float> expected;
    for (int32_t row = 0; row < rows; ++row)
      expected.push_back(static_cast<float>(ranks * (ranks * row + rank_sum)));
    EXPECT_EQ(decode(rows, 2), expected);
  }
}

TEST_F(NcclTest, AWrongSumFailsTheSelfTest) {
  plant("wrong-sum");
  const bool faulty = group->rank() == emulator::settings().faulty_rank;
  expect_no_start(AllOf(HasSubstr(faulty ? "wrong sum" : "--gpu-timeout"), HasSubstr("NCCL_P2P_DISABLE")));
}

TEST_F(NcclTest, AHangOfLargeSumsFailsTheSelfTest) {
  plant("hang", 1);
  expect_no_start(AllOf(HasSubstr("did not finish within 1.5 s"), HasSubstr("NCCL_P2P_DISABLE")));
}

TEST_F(NcclTest, ARankThatNeverConnectsFailsTheStart) {
  plant("no-connection");
  expect_no_start(AllOf(HasSubstr("still connecting after 1.5 s"), HasSubstr("NCCL_SOCKET_IFNAME")));
}

TEST_F(NcclTest, EveryRankHearsThatTheLeaderCannotStart) {
  plant("no-network");
  expect_no_start(AllOf(HasSubstr("NCCL cannot start"), testing::Not(HasSubstr("no error"))));
}

TEST_F(NcclTest, RanksOnOneGpuAreRefused) {
  cuda::check(cudaSetDevice(0), "opening the GPU");
  expect_no_start(HasSubstr("Duplicate GPU"));
}

// Each of these needs processes of its own.
using NcclFailureTest = NcclTest;

TEST_F(NcclFailureTest, ALostPeer) {
  expect_failed_step("lost-peer", "another rank or the link to it is down");
}

TEST_F(NcclFailureTest, AHungPeer) { expect_failed_step("hang", "did not finish within 1.5 s"); }

// These two end the job, and CTest reads its last words.
TEST_F(NcclFailureTest, ALaunchThatBlocks) {
  plant("hang", kSelfTestSums);
  start(kShortTimeout);
  decode(1, 2000);
}

TEST_F(NcclFailureTest, RanksThatDisagree) {
  start(kLongTimeout);
  decode(1 + group->rank());
}

}  // namespace
}  // namespace shardwise::collectives
