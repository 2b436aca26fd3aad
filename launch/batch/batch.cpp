#include "launch/batch/batch.h"

#include <fmt/core.h>
#include <unistd.h>

#include "launch/batch/output_file.h"
#include "launch/batch/progress.h"
#include "launch/commands/connection.h"
#include "launch/commands/request_flags.h"

namespace shardwise::launch {
namespace {

using nlohmann::json;
using Clock = std::chrono::steady_clock;

// Replies and input end a wait at once. This is for the progress bar, and for requests to send again.
constexpr std::chrono::milliseconds kLongestWait{100};

json checked_flags(const Settings& settings) {
  json flags = build_request("", settings.generation);
  flags.erase("prompt");
  check_without_model(flags, settings);
  return flags;
}

class Batch {
 public:
  explicit Batch(const Settings& settings)
      : settings_(settings),
        parser_(*settings.batch.input == "-" ? "stdin" : *settings.batch.input, checked_flags(settings),
                settings.limits),
        input_(*settings.batch.input, settings.limits.request_bytes),
        total_(input_.count_lines()),
        output_(settings.batch, input_.descriptor()) {}

  void run() {
    Tally resumed;
    if (settings_.batch.resume)
      output_.resume([&](const json& reply) { skip_answered_line(reply, resumed); });
    Window window(resumed);
    // Before any model is loaded: a file may be unreadable, or have nothing left to do.
    advance(window, nullptr);
    try {
      if (!input_.has_ended() || !window.empty()) generate(window, resumed);
    } catch (const std::runtime_error& error) {
      if (settings_.batch.output == "-" || window.tally().lines == 0) throw;
      throw std::runtime_error(
          fmt::format("{}; the batch is unfinished, and --resume continues it", error.what()));
    }
    output_.finish();
    if (const Tally& tally = window.tally(); tally.failures > 0) {
      throw std::runtime_error(
          fmt::format("{} of {} lines failed, the first being line {}: see the errors in the output",
                      tally.failures, tally.lines, tally.first_failed_line));
    }
  }

 private:
  void skip_answered_line(const json& reply, Tally& tally) {
    const std::optional<Line> line = input_.wait_for_next();
    ++tally.lines;
    const auto hash = reply.find("input_hash");
    if (!line || (hash != reply.end() && *hash != parser_.parse(*line, "").origin.input_hash)) {
      throw std::runtime_error(fmt::format(
          "cannot resume {}: it belongs to another input, since its line {} {} {}", settings_.batch.output,
          tally.lines, line ? fmt::format("does not answer line {} of", line->number) : "is past the end of",
          input_.name()));
    }
    if (reply.at("type") == "error") tally.add_failure(line->number);
  }

  // Writes what is in order, and reads until the window is full or the input has no more for now.
  void advance(Window& window, BatchProgress* bar_in_the_way) {
    while (true) {
      if (const std::string lines = window.take_ordered(); !lines.empty()) {
        if (bar_in_the_way != nullptr) bar_in_the_way->clear();
        output_.write(lines);
      }
      const std::optional<Line> line = window.has_room() ? input_.next() : std::nullopt;
      if (!line) return;
      window.add(parser_.parse(*line, window.next_id()));
    }
  }

  void generate(Window& window, const Tally& resumed) {
    Connection connection(settings_);
    std::optional<BatchProgress> progress;
    if (!is_quiet(settings_)) progress.emplace(resumed, total_);
    const bool shares_terminal = settings_.batch.output == "-" && isatty(STDOUT_FILENO) != 0;
    while (!input_.has_ended() || !window.empty()) {
      window.send(Clock::now(), [&](const std::string& request) { connection.send_text(request); });
      const bool wants_input = window.has_room() && !input_.has_ended();
      // Each reply is written before the next is read, since reading throws once the cluster has gone.
      if (std::optional<json> reply = connection.poll(kLongestWait, wants_input ? input_.descriptor() : -1)) {
        window.receive(std::move(*reply), Clock::now());
      }
      advance(window, shares_terminal && progress ? &*progress : nullptr);
      if (progress) progress->update(window.tally(), connection.ready_time());
      // A draining cluster still answers the requests that it had accepted.
      if (!window.cluster_failure().empty() && window.in_flight() == 0) {
        connection.throw_unavailable(window.cluster_failure());
      }
    }
  }

  const Settings& settings_;
  EntryParser parser_;
  LineReader input_;
  std::optional<uint64_t> total_;
  OutputFile output_;
};

}  // namespace

void run_batch(const Settings& settings) { Batch(settings).run(); }

}  // namespace shardwise::launch
