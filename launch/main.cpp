// shardwise: the launcher, the coordinator and the command-line client.
#include <csignal>

#include "launch/cli/parser.h"
#include "launch/cli/settings.h"
#include "launch/cli/shared_options.h"
#include "launch/cli/values.h"
#include "launch/commands/commands.h"
#include "launch/commands/launcher_options.h"
#include "launch/commands/request_flags.h"
#include "launch/system/logging.h"
#include "launch/system/signals.h"
#include "launch/system/standard_output.h"

namespace shardwise::launch {
namespace {

constexpr const char* kProgram = "shardwise";

// A server logs its work, and SIGTERM is its normal end.
enum class Lifetime : uint8_t { kOneTask, kServer };

int start(Settings& settings, Lifetime lifetime, void (*run)(const Settings&)) {
  const bool is_server = lifetime == Lifetime::kServer;
  if (settings.log_level.empty()) settings.log_level = is_server ? "info" : "warning";
  start_logging(kProgram, settings.log_level);
  watch_signals(/*terminated_status=*/is_server ? 0 : 128 + SIGTERM);
  try {
    run(settings);
  } catch (const OutputClosed&) {
    // As after `| head`: the reader has all that it wants.
  }
  return 0;
}

std::vector<OptionGroup> joined(std::vector<OptionGroup> first, const std::vector<OptionGroup>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// For a command that takes either MODEL or --connect. The options of its own cluster must follow that one.
std::vector<OptionGroup> unless_connected(Settings& settings, const std::vector<OptionGroup>& more = {}) {
  std::vector<OptionGroup> groups = joined(local_cluster_options(settings), more);
  for (OptionGroup& group : groups) {
    for (Option& option : group.options) {
      option.apply = [&settings, apply = option.apply](const std::string& text) {
        apply(text);
        if (settings.connect) throw std::invalid_argument("it cannot change a cluster reached by --connect");
      };
    }
  }
  return groups;
}

void require_model_or_connection(const Settings& settings) {
  const bool has_model = !settings.model.name.empty();
  require(has_model || settings.connect, "MODEL or --connect");
  if (has_model && settings.connect) throw UsageError("give MODEL or --connect, not both");
}

Command generate_command(Settings& settings) {
  // With --connect, the only positional argument is the prompt.
  OptionGroup model = model_options(settings);
  model.options.front().apply = [&](const std::string& text) {
    (settings.connect ? settings.prompt.emplace() : settings.model.name) = text;
  };
  const Option prompt{"PROMPT", "TEXT", "The text to continue; put -- before one that starts with a dash",
                      [&](const std::string& text) {
                        if (settings.connect) throw UsageError("give MODEL or --connect, not both");
                        settings.prompt = text;
                      }};
  return {
      .name = "generate",
      .description = "Continue a prompt, streaming the text to stdout",
      .examples =
          "Examples:\n"
          "  shardwise generate openai-community/gpt2 \"Once upon a time\" --max-new-tokens 30 --ranks 2\n"
          "  shardwise generate --connect tcp://127.0.0.1:5555 \"Once upon a time\" --temperature 0.8",
      .groups = joined(
          {{"Options", {connect_option(settings)}},
           model,
           {"Options",
            {prompt, json_option(settings, "Print the final reply as JSON"), log_level_option(settings)}},
           batch_options(settings),
           {"", {unsupported_option("--chat", "")}},
           generation_options(settings)},
          unless_connected(settings)),
      .run = [&] {
        require_model_or_connection(settings);
        require(settings.prompt || settings.batch.input, "PROMPT or --input");
        return start(settings, Lifetime::kOneTask, run_generate);
      }};
}

Command serve_command(Settings& settings) {
  return {
      .name = "serve",
      .description = "Serve a model on a ZeroMQ socket",
      .examples = "Example:\n  shardwise serve HuggingFaceTB/SmolLM2-1.7B-Instruct --ranks 4",
      .groups = joined(
          {model_options(settings), listener_options(settings), {"Options", {log_level_option(settings)}}},
          local_cluster_options(settings)),
      .run = [&] {
        require(!settings.model.name.empty(), "MODEL");
        return start(settings, Lifetime::kServer, run_serve);
      }};
}

Command coordinator_command(Settings& settings) {
  const Option workers{"--workers", "ENDPOINT", "The socket that replicas join",
                       [&](const std::string& text) { settings.workers = parse_endpoint(text); }};
  return {.name = "coordinator",
          .description = "Serve a model with replicas that you start yourself",
          .examples =
              "Example:\n"
              "  shardwise coordinator MODEL --workers tcp://127.0.0.1:5556 &\n"
              "  mpirun -np 4 shardwise-worker MODEL --coordinator tcp://127.0.0.1:5556",
          .groups = {model_options(settings),
                     listener_options(settings),
                     {"Options", {workers, max_context_option(settings), log_level_option(settings)}},
                     limit_options(settings),
                     unsupported_coordinator_options(),
                     {"", {speculate_option(), unsupported_option("--cluster-key-file", "FILE")}}},
          .run = [&] {
            require(!settings.model.name.empty(), "MODEL");
            require(!settings.workers.empty(), "--workers");
            return start(settings, Lifetime::kServer, run_coordinator);
          }};
}

Command status_command(Settings& settings) {
  return {
      .name = "status",
      .description = "Show a cluster's replicas, ranks, load and memory",
      .examples = "Without --connect, it asks " + settings.listen + ".",
      .groups = {{"Options", {connect_option(settings), json_option(settings, "Print the reply as JSON")}},
                 {"", {unsupported_option("--api-key", "KEY")}}},
      .run = [&] {
        settings.connect = settings.connect.value_or(settings.listen);
        return start(settings, Lifetime::kOneTask, run_status);
      }};
}

Command download_command(Settings& settings) {
  return {.name = "download",
          .description = "Fill the hub cache with a model, and print its folder",
          .examples = "Example:\n  shardwise download openai-community/gpt2",
          .groups = {model_options(settings), {"Options", {log_level_option(settings)}}},
          .run = [&] {
            require(!settings.model.name.empty(), "MODEL");
            return start(settings, Lifetime::kOneTask, run_download);
          }};
}

Command bench_command(Settings& settings) {
  return {.name = "bench",
          .description = "Measure latency, throughput and the share of memory bandwidth",
          .examples = "Example:\n  shardwise bench HuggingFaceTB/SmolLM2-135M-Instruct --streams 32",
          .groups = joined(
              {{"Options", {connect_option(settings)}},
               model_options(settings),
               bench_options(settings),
               {"Options", {json_option(settings, "Print the figures as JSON"), log_level_option(settings)}}},
              unless_connected(settings, {{"Replica", {random_weights_option(settings)}}})),
          .run = [&] {
            require_model_or_connection(settings);
            return start(settings, Lifetime::kOneTask, run_bench);
          }};
}

Command plan_command(Settings& settings) {
  return {
      .name = "plan",
      .description = "Show what each rank would hold, and whether it fits, from config.json alone",
      .examples = "Example:\n  shardwise plan meta-llama/Llama-2-13b-hf --assume-gpus 4x16G",
      .groups = {model_options(settings),
                 plan_options(settings),
                 {"Options", {json_option(settings, "Print the plan as JSON"), log_level_option(settings)}},
                 {"Replica", {ranks_option(settings)}},
                 replica_options(settings),
                 unsupported_replica_options(),
                 {"", {unsupported_option("--replicas", "N", "1")}}},
      .run = [&] {
        require(!settings.model.name.empty(), "MODEL");
        const worker::ReplicaOptions& replica = settings.rank.replica;
        if (settings.plan.gpus && (replica.device == worker::Device::kCpu || !replica.gpus.empty())) {
          throw UsageError("--assume-gpus goes with neither --device cpu nor --gpus");
        }
        return start(settings, Lifetime::kOneTask, run_plan);
      }};
}

Command unsupported_command(const std::string& name) {
  return {.name = name,
          .run = [name]() -> int { throw UsageError("the command '" + name + "' is not supported yet"); }};
}

Command program(Settings& settings) {
  return {
      .name = kProgram,
      .description = "Runs a language model across the ranks of an MPI job.",
      .examples =
          "Example:\n  shardwise generate openai-community/gpt2 \"Once upon a time\" --max-new-tokens 30\n\n"
          "'shardwise COMMAND --help' lists a command's options.",
      .run = []() -> int { throw UsageError("a command is required, such as generate or serve"); },
      .subcommands = {generate_command(settings), serve_command(settings), coordinator_command(settings),
                      status_command(settings), download_command(settings), bench_command(settings),
                      plan_command(settings), unsupported_command("chat"), unsupported_command("drain")}};
}

}  // namespace
}  // namespace shardwise::launch

int main(int argument_count, char** arguments) {
  shardwise::launch::Settings settings;
  return run_command_line(shardwise::launch::program(settings), argument_count, arguments);
}
