// How much of an input is kept and how much is generated, given the room that a replica has.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "comm/wire/job.h"
#include "comm/wire/room.h"
#include "coordinator/api/limits.h"

namespace shardwise::coordinator {

// The lengths that the request and the model ask for.
struct LengthRules {
  std::optional<int32_t> max_new_tokens;  // As in transformers, these two override the next two.
  std::optional<int32_t> min_new_tokens;
  std::optional<int32_t> max_length;
  int32_t min_length = 0;
  bool maximum_is_requested = false;  // Then it is honoured or refused; a model's own maximum shrinks to fit.
  bool truncate_to_fit = false;
  std::optional<int32_t> truncate_to;
  int32_t trailing_special_tokens = 0;
  bool input_is_partial = false;  // Tokenising gave up, far past the context.
};

struct Lengths {
  int32_t input = 0;
  int32_t max_new_tokens = 0;
  int32_t min_new_tokens = 0;
  int32_t least_room = 0;  // A replica with less would refuse the request, or truncate it further.
};

// The request's own tokens: the encoder's source, or else the prompt.
auto& input_of(auto& job) { return job.source.empty() ? job.prompt : job.source; }

// How many sequences the job grows: its samples, or its beams.
int32_t sequence_count(const wire::Job& job);

// The input's length after truncation.
size_t kept_input_length(const LengthRules& rules, size_t input, int32_t beams, const wire::Room& room);

// Keeps the start, and the special tokens at the end.
void truncate_input(const LengthRules& rules, size_t length, std::vector<int32_t>& input);

// Throws RequestError if the job cannot fit.
Lengths resolve_lengths(const LengthRules& rules, const wire::Job& job, const wire::Room& room,
                        const Limits& limits);

}  // namespace shardwise::coordinator
