#include <gmock/gmock.h>

#include <csignal>
#include <future>

#include "launch/supervisor/child_process.h"
#include "launch/supervisor/replica_output.h"
#include "launch/supervisor/run_folder.h"

namespace shardwise::launch {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST(ChildProcess, GetsItsArgumentsAsTheyAreAndReportsItsExit) {
  std::string output;
  std::promise<ChildExit> ending;
  const ChildProcess child(
      {.arguments = {"sh", "-c", R"(cat; echo "$1"; printf %s "$GREETING" >&2; exit 3)", "sh", "a b; $HOME"},
       .environment = {{"GREETING", "hello"}}},
      {.on_output = [&](std::string_view line) { output += line; },
       .on_exit = [&](ChildExit exit) { ending.set_value(exit); }});
  EXPECT_EQ(ending.get_future().get().status, 3);
  EXPECT_EQ(output, "a b; $HOME\nhello\n");
}

TEST(ChildProcess, TakesItsDescendantsWithIt) {
  std::promise<pid_t> started;
  pid_t grandchild = 0;
  {
    const ChildProcess child(
        {.arguments = {"sh", "-c", "sleep 600 & echo $!; wait"}},
        {.on_output = [&](std::string_view line) { started.set_value(std::stoi(std::string(line))); },
         .on_exit = [](ChildExit) { ADD_FAILURE() << "an exit that we caused was reported"; }});
    grandchild = started.get_future().get();
    EXPECT_EQ(kill(grandchild, 0), 0);
  }
  EXPECT_EQ(kill(grandchild, 0), -1);
}

TEST(ChildProcess, NamesAProgramThatCannotStart) {
  EXPECT_THAT([] { ChildProcess({.arguments = {"no-such-program"}}, {}); },
              testing::ThrowsMessage<std::system_error>(HasSubstr("cannot start no-such-program")));
}

TEST(RunFolder, IsPrivateAndSurvivesAnotherRunsSweep) {
  fs::path path;
  {
    const RunFolder first;
    const RunFolder second;
    path = first.path();
    EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
  }
  EXPECT_FALSE(fs::exists(path));
}

TEST(ReplicaOutput, KeepsBannersForAFailureThatNothingElseExplains) {
  const std::string rule = std::string(74, '-') + "\n";
  ReplicaOutput output(/*is_mpirun=*/true, /*shows_errors=*/false);
  EXPECT_FALSE(output.admit(rule));
  EXPECT_FALSE(output.admit("There are not enough slots\n"));
  EXPECT_FALSE(output.admit(rule));
  EXPECT_TRUE(output.admit("a rank's own line\n"));
  EXPECT_EQ(output.explain_failure("", ChildExit{.status = 1}),
            "mpirun exited with status 1:\nThere are not enough slots");
  EXPECT_EQ(output.explain_failure("a cut file", ChildExit{.status = 1}), "a cut file");
}

TEST(ReplicaOutput, AddsWhatTheCoordinatorCouldNotSee) {
  ReplicaOutput output(/*is_mpirun=*/true, /*shows_errors=*/false);
  EXPECT_THAT(output.explain_failure("closed", ChildExit{.status = 128 + SIGSEGV}),
              HasSubstr("closed; a rank was killed by signal 11"));
  EXPECT_FALSE(output.admit("shardwise-worker: error: rank 1 failed\n"));
  EXPECT_EQ(output.explain_failure("closed", ChildExit{.status = 1}), "closed; rank 1 failed");
  EXPECT_EQ(output.explain_failure("rank 1 failed", std::nullopt), "rank 1 failed");
}

}  // namespace
}  // namespace shardwise::launch
