#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <functional>
#include <numeric>
#include <random>

#include "launch/commands/commands.h"
#include "launch/commands/connection.h"
#include "launch/commands/read_bandwidth.h"
#include "launch/commands/status_text.h"
#include "launch/hub/model_config.h"
#include "launch/supervisor/placement.h"
#include "launch/system/standard_output.h"

namespace shardwise::launch {
namespace {

using nlohmann::json;
using Clock = std::chrono::steady_clock;

constexpr int kLatencyLaps = 3;

// Seconds from the start of a lap.
struct Lap {
  double first_token = 0;
  double done = 0;
  int64_t tokens_in_first_delta = 0;
  int64_t tokens = 0;
};

json bench_request(const std::vector<int32_t>& prompt, int32_t output_tokens) {
  return {{"input_ids", prompt},       {"max_new_tokens", output_tokens},
          {"do_sample", false},        {"num_beams", 1},
          {"num_beam_groups", 1},      {"ignore_eos", true},
          {"num_return_sequences", 1}, {"stream", true}};
}

// Those of an ordinary text, which any vocabulary has.
std::vector<int32_t> english_tokens(Connection& connection) {
  connection.send(
      {{"type", "tokenize"},
       {"prompt",
        "Rivers carry water from high ground to the sea, and most old towns grew up where one "
        "could be crossed. Boats brought grain, wool and salt; mills took their power from it."}});
  auto tokens = connection.receive().at("token_ids").get<std::vector<int32_t>>();
  if (tokens.empty()) throw std::runtime_error("the model's tokenizer gave no tokens for English text");
  return tokens;
}

std::vector<int32_t> whole_vocabulary(const ModelReference& model) {
  std::vector<int32_t> tokens(worker::inspect_model(find_config(model)).vocabulary_size);
  std::iota(tokens.begin(), tokens.end(), 0);
  return tokens;
}

// Prompts are drawn at random from `tokens`, so that no cache has them.
class LoadGenerator {
 public:
  LoadGenerator(Connection& connection, const BenchShape& shape, std::vector<int32_t> tokens)
      : connection_(connection), shape_(shape), tokens_(std::move(tokens)) {}

  Lap run(int streams, int32_t output_tokens, int32_t beams = 1) {
    const Clock::time_point start = Clock::now();
    for (int stream = 0; stream < streams; ++stream) {
      json request = bench_request(draw_prompt(), output_tokens);
      request["num_beams"] = beams;
      request["id"] = std::to_string(stream);
      connection_.send(request);
    }
    Lap lap;
    for (int running = streams; running > 0;) {
      const json reply = connection_.receive();
      lap.done = std::chrono::duration<double>(Clock::now() - start).count();
      if (lap.first_token == 0) {
        lap.first_token = lap.done;
        lap.tokens_in_first_delta = std::ssize(reply.value("token_ids", json::array()));
      }
      if (reply.at("type") == "done") {
        lap.tokens += reply.at("usage").at("completion_tokens").get<int64_t>();
        --running;
      }
    }
    return lap;
  }

 private:
  std::vector<int32_t> draw_prompt() {
    std::vector<int32_t> prompt(shape_.prompt_tokens);
    std::ranges::generate(prompt, [&] { return tokens_[random_() % tokens_.size()]; });
    return prompt;
  }

  Connection& connection_;
  BenchShape shape_;
  std::vector<int32_t> tokens_;
  std::mt19937 random_{std::random_device()()};
};

struct Figures {
  json replica;
  double first_token_seconds = 0;
  std::optional<double> token_seconds;  // Needs more than one delta.
  double tokens_per_second = 0;         // Of all streams, their prompts' time included.
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

Figures measure(const Settings& settings) {
  const BenchShape& shape = settings.bench;
  Connection connection(settings,
                        bench_request(std::vector<int32_t>(shape.prompt_tokens), shape.output_tokens));
  LoadGenerator load(
      connection, shape,
      settings.rank.replica.random_weights ? whole_vocabulary(settings.model) : english_tokens(connection));
  load.run(1, 1);  // Waits for the weights, and warms the caches.

  std::vector<double> first_token_seconds;
  std::vector<double> token_seconds;
  for (int index = 0; index < kLatencyLaps; ++index) {
    const Lap lap = load.run(1, shape.output_tokens);
    first_token_seconds.push_back(lap.first_token);
    if (const int64_t later_tokens = lap.tokens - lap.tokens_in_first_delta; later_tokens > 0) {
      token_seconds.push_back((lap.done - lap.first_token) / static_cast<double>(later_tokens));
    }
  }
  const Lap crowd = load.run(shape.streams, shape.output_tokens, shape.beams);

  Figures figures{.first_token_seconds = median(first_token_seconds),
                  .tokens_per_second = static_cast<double>(crowd.tokens) / crowd.done};
  if (!token_seconds.empty()) figures.token_seconds = median(token_seconds);
  figures.replica = first_loaded_replica(connection.status());
  if (figures.replica.is_null()) throw std::runtime_error("the cluster has lost its replicas");
  return figures;
}

bool runs_on_our_cores(const json& rank) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return rank.at("host") == host.data() && rank.at("device") == "cpu";
}

// Decoding streams neither an encoder nor an untied embedding table. Of a cluster that is not our own, we do
// not know how large those are.
double streamed_share(const Settings& settings) {
  if (settings.connect) return 1;
  const worker::RankPlan whole =
      plan_replica(find_config(settings.model), {}, worker::Machine{}, 1).ranks.front();
  return static_cast<double>(whole.streamed_bytes) / static_cast<double>(whole.memory.footprint.weights);
}

// Bytes a second over all the ranks: measured on our own cores, and nominal on our own GPUs.
std::optional<double> memory_bandwidth(const Settings& settings, const json& ranks, int threads) {
  if (std::all_of(ranks.begin(), ranks.end(), runs_on_our_cores)) return measure_read_bandwidth(threads);
  if (settings.connect) return std::nullopt;
  std::vector<worker::Gpu> gpus = this_machine(settings.rank.replica).gpus;
  gpus.resize(ranks.size());
  return std::transform_reduce(gpus.begin(), gpus.end(), 0.0, std::plus(),
                               std::mem_fn(&worker::Gpu::bandwidth));
}

nlohmann::ordered_json build_report(const Settings& settings, const Figures& figures) {
  const BenchShape& shape = settings.bench;
  const json& ranks = figures.replica.at("ranks");
  uint64_t weight_bytes = 0;
  int threads = 0;
  for (const json& rank : ranks) {
    weight_bytes += rank.at("weight_bytes").get<uint64_t>();
    threads += rank.at("threads").get<int>();
  }
  nlohmann::ordered_json report = {{"device", ranks.front().at("device") == "cpu" ? "cpu" : "cuda"},
                                   {"ranks", ranks.size()},
                                   {"threads", threads},
                                   {"weight_bytes", weight_bytes},
                                   {"prompt_tokens", shape.prompt_tokens},
                                   {"output_tokens", shape.output_tokens},
                                   {"streams", shape.streams},
                                   {"num_beams", shape.beams},
                                   {"first_token_seconds", figures.first_token_seconds},
                                   {"tokens_per_second", figures.tokens_per_second}};
  if (!figures.token_seconds) return report;
  const double weight_rate =
      streamed_share(settings) * static_cast<double>(weight_bytes) / *figures.token_seconds;
  report["token_seconds"] = *figures.token_seconds;
  report["weight_bytes_per_second"] = weight_rate;
  if (const std::optional<double> bandwidth = memory_bandwidth(settings, ranks, threads)) {
    report["memory_bytes_per_second"] = *bandwidth;
    report["bandwidth_share"] = weight_rate / *bandwidth;
  }
  return report;
}

std::string describe_report(const nlohmann::ordered_json& report) {
  const auto figure = [&](const char* name) { return report.at(name).get<double>(); };
  std::string text = fmt::format("First token  {:.1f} ms for a prompt of {} tokens\n",
                                 1e3 * figure("first_token_seconds"), figure("prompt_tokens"));
  if (report.contains("token_seconds")) {
    text += fmt::format("Per token    {:.2f} ms, or {:.1f} tokens/s in one stream\n",
                        1e3 * figure("token_seconds"), 1 / figure("token_seconds"));
    text += fmt::format("Bandwidth    {:.1f} GB/s of weights", figure("weight_bytes_per_second") / 1e9);
    if (report.contains("bandwidth_share")) {
      text += fmt::format(", {:.0f}% of the {:.1f} GB/s that {}", 100 * figure("bandwidth_share"),
                          figure("memory_bytes_per_second") / 1e9,
                          report.at("device") == "cpu" ? "memory gives" : "the GPUs are rated at");
    }
    text += "\n";
  }
  return text + fmt::format("Throughput   {:.1f} tokens/s in {} streams of {} tokens\n",
                            figure("tokens_per_second"), figure("streams"), figure("output_tokens"));
}

}  // namespace

void run_bench(const Settings& settings) {
  // Our own cluster has given back its memory by the time the bandwidth is measured.
  const Figures figures = measure(settings);
  const nlohmann::ordered_json report = build_report(settings, figures);
  write_output(settings.json ? report.dump() + "\n"
                             : summarise_replica(figures.replica) + "\n" + describe_report(report));
}

}  // namespace shardwise::launch
