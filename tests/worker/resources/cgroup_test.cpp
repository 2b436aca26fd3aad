#include "worker/resources/cgroup.h"

#include <gtest/gtest.h>

#include "tests/support/temporary_folder.h"

namespace shardwise::worker {
namespace {

class CgroupTest : public testing::Test {
 protected:
  CgroupTest() { root_.write("proc/meminfo", "MemTotal:   9000 kB\nMemAvailable:    4000 kB\n"); }

  TemporaryFolder root_;
};

TEST_F(CgroupTest, WithoutLimitsTheKernelsEstimateStands) {
  root_.write("proc/self/cgroup", "0::/job\n");
  root_.write("sys/fs/cgroup/job/memory.max", "max\n");
  root_.write("sys/fs/cgroup/job/cpu.max", "max 100000\n");
  EXPECT_EQ(available_memory(root_.path()), 4096000);
  EXPECT_EQ(cpu_quota(root_.path()), std::nullopt);
}

TEST_F(CgroupTest, Version2TakesTheTightestAncestor) {
  root_.write("proc/self/cgroup", "0::/slice/job\n");
  root_.write("sys/fs/cgroup/slice/memory.max", "3000\n");
  root_.write("sys/fs/cgroup/slice/memory.stat", "anon 500\nfile 2000\nshmem 100\n");
  root_.write("sys/fs/cgroup/slice/job/memory.max", "2900\n");
  root_.write("sys/fs/cgroup/slice/cpu.max", "400000 100000\n");
  root_.write("sys/fs/cgroup/slice/job/cpu.max", "150000 100000\n");
  EXPECT_EQ(available_memory(root_.path()), 2400);
  EXPECT_EQ(cpu_quota(root_.path()), 1.5);
}

TEST_F(CgroupTest, Version1InAContainerHasOnlyTheTopFolder) {
  root_.write("proc/self/cgroup", "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n2:cpuset:/docker/abc\n");
  root_.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n");
  root_.write("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 1000\n");
  root_.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  root_.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(available_memory(root_.path()), 7000);
  EXPECT_EQ(cpu_quota(root_.path()), 2.0);
}

}  // namespace
}  // namespace shardwise::worker
