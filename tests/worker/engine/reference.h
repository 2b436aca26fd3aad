// transformers' generate(), one processor after another over dense logits. It shares no code with the engine.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "comm/wire/job.h"
#include "tests/worker/engine/fake_model.h"

namespace shardwise::worker {

// The scores of the token that follows `history`, after every processor and filter.
std::vector<float> reference_scores(const FakeModel& model, const wire::Job& job,
                                    const std::vector<int32_t>& history);

// Applies them to any scores. `diversity` is subtracted after the biases, unless it is empty.
void process_scores(const wire::Job& job, const std::vector<int32_t>& history,
                    const std::vector<float>& diversity, std::vector<float>& scores);
void add_logprob(const std::vector<float>& logits, int32_t token, int32_t top_logprobs,
                 wire::Logprobs& logprobs);

// Returns nothing if, at some step, every token is banned.
std::optional<wire::OutputUpdate> reference_output(const FakeModel& model, const wire::Job& job,
                                                   int32_t index, int32_t longest_sequence);

wire::Logprobs reference_prompt_logprobs(const FakeModel& model, const wire::Job& job);

std::vector<double> softmax(const std::vector<float>& scores);

}  // namespace shardwise::worker
