#include <fmt/format.h>

#include <cstdio>

#include "launch/batch/batch.h"
#include "launch/commands/commands.h"
#include "launch/commands/connection.h"
#include "launch/commands/request_flags.h"
#include "launch/commands/status_text.h"
#include "launch/system/standard_output.h"

namespace shardwise::launch {
namespace {

using nlohmann::json;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Timeline {
  Clock::time_point start;
  std::optional<Clock::time_point> loaded;
  Clock::time_point sent;
  Clock::time_point first_reply;
  size_t tokens_in_first_reply = 0;
  Clock::time_point done;
};

std::string describe_timings(const Timeline& times, const json& usage) {
  std::string line;
  if (times.loaded) line = fmt::format("ready in {:.2f} s; ", Seconds(*times.loaded - times.start).count());
  const Clock::time_point begun = std::max(times.sent, times.loaded.value_or(times.sent));
  const size_t generated = usage.at("completion_tokens");
  line +=
      fmt::format("{} prompt tokens, {} in {:.0f} ms; {} generated", usage.at("prompt_tokens").get<size_t>(),
                  times.tokens_in_first_reply > 0 ? "first token" : "answer",
                  1e3 * Seconds(times.first_reply - begun).count(), generated);
  if (times.tokens_in_first_reply > 0 && generated > times.tokens_in_first_reply) {
    const auto later_tokens = static_cast<double>(generated - times.tokens_in_first_reply);
    line +=
        fmt::format(" at {:.1f} tokens/s", later_tokens / Seconds(times.done - times.first_reply).count());
  }
  return line;
}

void print_replica(Connection& connection) {
  try {
    const json replica = first_loaded_replica(connection.status());
    if (!replica.is_null()) fmt::print(stderr, "{}\n", summarise_replica(replica));
  } catch (const std::runtime_error&) {
    // The cluster has stopped already. The replies that it left say whether it finished first.
  }
}

// Ends a line of text that an error cuts short, so that the message starts a line of its own.
class TextStream {
 public:
  ~TextStream() {
    if (!is_line_open_) return;
    std::fputc('\n', stdout);
    std::fflush(stdout);
  }
  void write(const std::string& text) {
    write_output(text);
    is_line_open_ = is_line_open_ || !text.empty();
  }
  void end_line() {
    is_line_open_ = false;
    write_output("\n");
  }

 private:
  bool is_line_open_ = false;
};

}  // namespace

void run_generate(const Settings& settings) {
  if (settings.batch.input) return run_batch(settings);
  Timeline times{.start = Clock::now()};
  json request = build_request(*settings.prompt, settings.generation);
  check_without_model(request, settings);
  const bool prints_reply = settings.json || request.value("num_return_sequences", json(1)) > 1;
  const bool streams_text = !prints_reply && request.value("stream", true);
  // Deltas time the first token even where they are not shown.
  request["stream"] = true;

  Connection connection(settings, request);
  times.sent = Clock::now();
  connection.send(request);
  json reply = connection.receive();
  times.first_reply = Clock::now();
  times.tokens_in_first_reply = reply.value("token_ids", json::array()).size();
  times.loaded = connection.ready_time();
  if (!settings.connect && !is_quiet(settings)) print_replica(connection);

  // A beam search sends no deltas.
  const bool has_streamed = streams_text && reply.at("type") == "delta";
  TextStream text;
  for (; reply.at("type") == "delta"; reply = connection.receive()) {
    if (streams_text && reply.at("index") == 0) text.write(reply.at("text"));
  }
  times.done = Clock::now();
  // The model's own defaults may have asked for several outputs.
  if (prints_reply || reply.at("outputs").size() > 1) {
    if (has_streamed) text.end_line();
    text.write(reply.dump());
  } else if (!has_streamed) {
    text.write(reply.at("outputs").at(0).at("text"));
  }
  text.end_line();
  if (!is_quiet(settings)) fmt::print(stderr, "{}\n", describe_timings(times, reply.at("usage")));
}

}  // namespace shardwise::launch
