// The parts of a batch that need no cluster.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "launch/batch/progress.h"
#include "launch/batch/window.h"
#include "tests/support/temporary_folder.h"

namespace shardwise::launch {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::Pair;
using Clock = Window::Clock;

std::vector<std::pair<uint64_t, std::string>> lines_of(const std::string& content,
                                                       uint64_t longest = 1 << 20) {
  const TemporaryFolder folder;
  folder.write("input", content);
  LineReader reader(folder.path() / "input", longest);
  const std::optional<uint64_t> count = reader.count_lines();
  std::vector<std::pair<uint64_t, std::string>> lines;
  while (const std::optional<Line> line = reader.next())
    lines.emplace_back(line->number, line->is_too_long ? "too long" : line->text);
  EXPECT_EQ(count, lines.size());
  return lines;
}

TEST(LineReader, NumbersLinesAsAnEditorDoes) {
  EXPECT_THAT(lines_of("\xEF\xBB\xBFone\r\n\r\n \t\n four \rfive"),
              ElementsAre(Pair(1, "one"), Pair(4, " four "), Pair(5, "five")));
  EXPECT_THAT(lines_of("abcd\nabcde\nabc\n", 4),
              ElementsAre(Pair(1, "abcd"), Pair(2, "too long"), Pair(3, "abc")));
}

TEST(LineReader, AnEndingMaySpanTwoReads) {
  for (size_t length = 65533; length < 65538; ++length) {
    const std::string first(length, 'a');
    EXPECT_THAT(lines_of(first + "\r\nb\r\n"), ElementsAre(Pair(1, first), Pair(2, "b")));
  }
}

json done(const std::string& id) {
  return {{"id", id}, {"type", "done"}, {"usage", {{"completion_tokens", 1}}}};
}

json error(const std::string& id, const char* code) {
  return {{"id", id}, {"type", "error"}, {"code", code}, {"message", "why"}};
}

// A request is just its id, and the line's own id is its place in the file.
void add_line(Window& window) {
  window.add({.origin = {.id = std::stoi(window.next_id())}, .request = window.next_id()});
}

std::vector<std::string> sent_by(Window& window, Clock::time_point now = {}) {
  std::vector<std::string> ids;
  window.send(now, [&](const std::string& request) { ids.push_back(request); });
  return ids;
}

TEST(Window, EveryLineComesOutOnceAndInOrderWhateverIsOverloaded) {
  constexpr int kLines = 2000;
  std::mt19937 random(3);
  Window window({}, {.requests = 32, .bytes = 16 << 10});
  std::vector<std::string> running;
  std::stringstream output;
  for (Clock::time_point now; window.tally().lines < kLines; now += std::chrono::milliseconds(10)) {
    while (window.has_room() && std::stoi(window.next_id()) < kLines) add_line(window);
    for (const std::string& id : sent_by(window, now)) running.push_back(id);
    ASSERT_LE(running.size(), 32);
    if (running.empty()) continue;
    std::swap(running[random() % running.size()], running.back());
    window.receive(random() % 20 == 0 ? error(running.back(), "overloaded") : done(running.back()), now);
    running.pop_back();
    output << window.take_ordered();
  }
  int count = 0;
  for (std::string line; std::getline(output, line); ++count) ASSERT_EQ(json::parse(line)["id"], count);
  EXPECT_EQ(count, kLines);
  EXPECT_EQ(window.tally().failures, 0);
}

TEST(Window, OthersPassASlowLineUntilTheirRepliesFillTheMemory) {
  Window window({}, {.requests = 2, .bytes = 64 << 10});
  add_line(window);
  sent_by(window);
  while (window.has_room()) {
    add_line(window);
    window.receive(done(sent_by(window).at(0)), {});
    ASSERT_EQ(window.take_ordered(), "");
  }
  const uint64_t passed = window.tally().lines;
  EXPECT_GT(passed, 100);
  EXPECT_LT(passed, 1000);
  window.receive(done("0"), {});
  EXPECT_EQ(std::ranges::count(window.take_ordered(), '\n'), passed + 1);
  EXPECT_TRUE(window.has_room());
}

TEST(Window, ALineThatTheClusterFailedIsNeverWrittenNorAnyAfterIt) {
  Window window({});
  for (int line = 0; line < 3; ++line) add_line(window);
  sent_by(window);
  window.receive(error("1", "unavailable"), {});
  window.receive(done("2"), {});
  window.receive(done("0"), {});
  EXPECT_EQ(json::parse(window.take_ordered())["id"], 0);
  EXPECT_EQ(window.cluster_failure(), "why");
  EXPECT_FALSE(window.has_room());
}

TEST(Progress, TheRateLeavesOutResumedLines) {
  EXPECT_EQ(describe_progress({.lines = 600, .tokens = 500}, 500, 40000, 10),
            "600/40000 lines (1%), 10.0 lines/s, 50 tokens/s, 1:05:40 left");
  EXPECT_EQ(describe_progress({.lines = 5, .failures = 2}, 0, std::nullopt, 10),
            "5 lines, 0.50 lines/s, 0 tokens/s, 0:10 elapsed, 2 failed");
}

}  // namespace
}  // namespace shardwise::launch
