// A request as a replica sees it: token ids in, token ids out, with every default already resolved.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace shardwise::wire {

using JobId = uint64_t;

struct TokenBias {
  int32_t token = 0;
  float bias = 0;
};

enum class EarlyStopping : uint8_t { kFalse, kTrue, kNever };

// Fields that share a name with an argument of transformers' generate() have its meaning.
struct Decoding {
  int32_t max_new_tokens = 0;  // 0 runs the prompt only, for its log-probabilities.
  int32_t min_new_tokens = 0;
  std::vector<int32_t> end_tokens;
  bool ignore_end_tokens = false;  // They may be generated, and do not end the output.

  bool do_sample = false;
  uint64_t seed = 0;
  float temperature = 1;
  int32_t top_k = 0;  // 0 keeps every token.
  float top_p = 1;
  float min_p = 0;

  int32_t num_beams = 1;  // Above 1, the job's outputs are the best finished beams, and come only at its end.
  float length_penalty = 1;
  EarlyStopping early_stopping = EarlyStopping::kFalse;
  int32_t num_beam_groups = 1;
  float diversity_penalty = 0;
  bool renormalize_logits = false;   // Not with groups.
  std::optional<int32_t> pad_token;  // What a finished group counts as choosing.

  float repetition_penalty = 1;
  float frequency_penalty = 0;  // These two count generated tokens only, as OpenAI's do.
  float presence_penalty = 0;
  int32_t no_repeat_ngram_size = 0;
  std::vector<std::vector<int32_t>> bad_words;
  std::vector<TokenBias> logit_bias;
  std::vector<int32_t> suppress_tokens;
  std::vector<int32_t> begin_suppress_tokens;
  std::optional<int32_t> forced_bos_token;
  std::vector<int32_t> forced_end_tokens;

  bool logprobs = false;
  bool prompt_logprobs = false;
  int32_t top_logprobs = 0;
};

struct Job {
  JobId id = 0;
  uint64_t client = 0;          // Jobs are admitted in turns by client.
  std::vector<int32_t> source;  // The encoder's input, if the model has an encoder.
  std::vector<int32_t> prompt;  // With a source, the decoder's start token.
  int32_t output_count = 1;
  Decoding decoding;
  bool wants_partial_output = false;  // For streaming and stop strings; otherwise tokens may be held back.
};

struct TokenLogprob {
  int32_t token = 0;
  float logprob = 0;
};

// Log-probabilities of consecutive tokens.
struct Logprobs {
  std::vector<float> chosen;                    // [tokens]
  std::vector<std::vector<TokenLogprob>> best;  // [tokens][top_logprobs], or empty if none were asked for.
};

enum class FinishReason : uint8_t { kNone, kStop, kLength };

// What one output has gained since its last update.
struct OutputUpdate {
  int32_t index = 0;
  std::vector<int32_t> tokens;
  Logprobs logprobs;
  FinishReason finish_reason = FinishReason::kNone;
  std::optional<float> score;  // Of a beam. Index 0 has the best.
};

struct JobFailure {
  bool invalid_request = false;  // Otherwise the fault is the model's or the replica's.
  std::string message;
};

// A job's last update has `finished` or `failure`. A cancelled job gets no further update.
struct JobUpdate {
  JobId id = 0;
  std::vector<OutputUpdate> outputs;
  Logprobs prompt_logprobs;   // Follows on from those of earlier updates.
  int32_t cached_tokens = 0;  // Prompt tokens that the prefix cache supplied; the same in every update.
  bool finished = false;
  std::optional<JobFailure> failure;
};

}  // namespace shardwise::wire
