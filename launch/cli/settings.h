// Everything that a command line can say. Each command reads the part that it has options for.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "coordinator/api/limits.h"
#include "coordinator/api/request_fields.h"
#include "launch/hub/model_files.h"
#include "worker/rank.h"

namespace shardwise::launch {

// A mistake that the command line alone shows. It ends the program with status 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct GenerationFlag {
  const coordinator::RequestField* field = nullptr;
  std::string value;
};

struct BenchShape {
  int32_t prompt_tokens = 128;
  int32_t output_tokens = 64;
  int32_t streams = 16;
  int32_t beams = 1;  // Of each of those streams.
};

struct BatchFiles {
  std::optional<std::string> input;  // "-" is stdin.
  std::string output = "-";          // And here stdout.
  bool resume = false;
};

struct AssumedGpus {
  int32_t count = 0;
  uint64_t memory = 0;  // Of each.
};

struct PlanAssumptions {
  std::optional<AssumedGpus> gpus;
  std::optional<double> bandwidth;  // Bytes a second, of each GPU or of the host.
};

struct Settings {
  ModelReference model;
  std::optional<std::string> connect;
  std::string log_level;
  bool json = false;

  std::optional<int32_t> ranks;
  worker::RankOptions rank;
  std::vector<std::string> worker_arguments;  // The options behind `rank`, as they were typed.

  std::string listen = "tcp://127.0.0.1:5555";
  std::string workers;
  bool allow_remote = false;
  coordinator::Limits limits;

  std::optional<std::string> prompt;
  std::vector<GenerationFlag> generation;
  BatchFiles batch;
  BenchShape bench;
  PlanAssumptions plan;
};

}  // namespace shardwise::launch
