// A request's outputs, built up from a replica's updates.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "comm/wire/job.h"
#include "coordinator/api/request.h"

namespace shardwise::coordinator {

struct Output {
  std::string text;
  std::vector<int32_t> tokens;
  wire::Logprobs logprobs;
  wire::FinishReason finish_reason = wire::FinishReason::kNone;
  std::optional<float> score;  // Of a beam.
};

// Where one update's additions to an output begin.
struct OutputGain {
  int32_t index = 0;
  size_t first_byte = 0;
  size_t first_token = 0;
  bool hit_stop_string = false;
};

class Answer {
 public:
  // Both must outlive this object. Without a tokenizer, the outputs have no text.
  Answer(const GenerateRequest& request, const text::Tokenizer* tokenizer);

  // Tokens after a stop string are dropped, so the result does not depend on how they were batched. Throws
  // RequestError if the update does not suit the request.
  OutputGain add(const wire::OutputUpdate& update);
  void add_prompt_results(const wire::JobUpdate& update);

  [[nodiscard]] bool all_outputs_finished() const { return finished_count_ == request_.job.output_count; }

  [[nodiscard]] const wire::Job& job() const { return request_.job; }
  // An output that has had no update may be missing from the end.
  [[nodiscard]] const std::vector<Output>& outputs() const { return outputs_; }
  [[nodiscard]] const wire::Logprobs& prompt_logprobs() const { return prompt_logprobs_; }
  [[nodiscard]] int32_t cached_tokens() const { return cached_tokens_; }

 private:
  void check(const wire::OutputUpdate& update) const;
  // Returns how many of the tokens come before the text stops.
  size_t add_text(const wire::OutputUpdate& update, OutputGain& gain);

  const GenerateRequest& request_;
  const text::Tokenizer* tokenizer_;
  // These two grow as updates come, so that a queued request for many samples costs little.
  std::vector<Output> outputs_;
  std::vector<std::unique_ptr<text::OutputText>> texts_;
  wire::Logprobs prompt_logprobs_;
  int32_t cached_tokens_ = 0;
  int32_t finished_count_ = 0;
};

}  // namespace shardwise::coordinator
