#include "coordinator/api/lengths.h"

#include <algorithm>
#include <string>
#include <utility>

#include "coordinator/api/request_error.h"

namespace shardwise::coordinator {
namespace {

// The most tokens in a prompt and its output, if the request's input has this many.
int32_t longest_with(size_t input, int32_t beams, const wire::Room& room) {
  const auto length = static_cast<int64_t>(input);
  return room.longest_source > 0 ? room.longest_beside(length, 1, beams)
                                 : room.longest_beside(0, length, beams);
}

std::string explain_longest(const wire::Job& job, int32_t longest, const wire::Room& room) {
  if (longest == room.longest_sequence) return "set by the model's context, --max-context and --kv-memory";
  const int32_t beams = job.decoding.num_beams;
  return fmt::format("what the KV cache of {} tokens holds{}{}: see --kv-memory",
                     int64_t{room.blocks} * room.block_tokens,
                     beams > 1 ? fmt::format(" for each of {} beams", beams) : "",
                     job.source.empty() ? "" : " beside the input");
}

// The maximum that the request or the model has set.
std::optional<int32_t> wanted_new_tokens(const LengthRules& rules, int32_t prompt, bool has_encoder) {
  if (rules.max_new_tokens || !rules.max_length) return rules.max_new_tokens;
  if (*rules.max_length > prompt) return *rules.max_length - prompt;
  const char* whose = rules.maximum_is_requested ? "" : "the model's ";
  if (has_encoder)
    refuse("{}max_length is 1, and counts the decoder's start token: set max_new_tokens", whose);
  refuse("the prompt has {} tokens, but {}max_length is {} and counts the prompt: set max_new_tokens", prompt,
         whose, *rules.max_length);
}

// Each of a token's top_logprobs costs as much memory as a token.
uint64_t affordable_new_tokens(const wire::Job& job, int32_t prompt, const Limits& limits) {
  const wire::Decoding& decoding = job.decoding;
  const uint64_t best = decoding.top_logprobs;
  const uint64_t for_prompt = decoding.prompt_logprobs ? best * prompt : 0;
  if (for_prompt > limits.output_tokens) {
    refuse("top_logprobs for {} prompt tokens come to more than {}", prompt,
           describe_limit(limits, &Limits::output_tokens));
  }
  return (limits.output_tokens - for_prompt) / (sequence_count(job) * (decoding.logprobs ? 1 + best : 1));
}

// The longest input that leaves room for the output.
int32_t fitting_input_length(const LengthRules& rules, int32_t input, int32_t beams, const wire::Room& room) {
  const bool has_encoder = room.longest_source > 0;
  int64_t output = rules.maximum_is_requested ? rules.max_new_tokens.value_or(1) : 1;
  const bool has_max_length = !rules.max_new_tokens && rules.max_length;
  if (has_encoder && has_max_length && rules.maximum_is_requested) output = *rules.max_length - 1;
  if (has_encoder) input = std::min(input, room.longest_source);
  if (!has_encoder && has_max_length) input = std::min(input, *rules.max_length - 1);
  while (input > 1 && (has_encoder ? 1 : input) + output > longest_with(input, beams, room)) --input;
  return std::max(input, 1);
}

}  // namespace

int32_t sequence_count(const wire::Job& job) { return std::max(job.output_count, job.decoding.num_beams); }

size_t kept_input_length(const LengthRules& rules, size_t input, int32_t beams, const wire::Room& room) {
  if (rules.truncate_to) return std::min<size_t>(input, *rules.truncate_to);
  if (!rules.truncate_to_fit || input == 0) return input;
  const size_t most = std::min<size_t>(input, std::max(room.longest_sequence, room.longest_source));
  return fitting_input_length(rules, static_cast<int32_t>(most), beams, room);
}

void truncate_input(const LengthRules& rules, size_t length, std::vector<int32_t>& input) {
  if (length >= input.size()) return;
  const auto tail = std::min<ptrdiff_t>(rules.trailing_special_tokens, static_cast<ptrdiff_t>(length));
  input.erase(input.begin() + static_cast<ptrdiff_t>(length) - tail, input.end() - tail);
  input.shrink_to_fit();
}

Lengths resolve_lengths(const LengthRules& rules, const wire::Job& job, const wire::Room& room,
                        const Limits& limits) {
  const bool has_encoder = room.longest_source > 0;
  const int32_t beams = rules.max_new_tokens == 0 ? 1 : job.decoding.num_beams;
  const size_t given = input_of(job).size();
  const size_t input = kept_input_length(rules, given, beams, room);
  const char* over = rules.input_is_partial && input == given ? "over " : "";
  if (has_encoder && std::cmp_greater(input, room.longest_source)) {
    refuse("the input has {}{} tokens, but the model's encoder takes {}: shorten it or set truncate", over,
           input, room.longest_source);
  }
  const int32_t longest = longest_with(input, beams, room);
  const int32_t fewest_new_tokens = rules.max_new_tokens == 0 ? 0 : 1;
  if (std::cmp_greater((has_encoder ? 1 : input) + fewest_new_tokens, longest)) {
    if (has_encoder) {
      refuse("the input has {} tokens, but an output may have {} ({}): shorten it or set truncate", input,
             std::max(longest - 1, 0), explain_longest(job, longest, room));
    }
    refuse(
        "the prompt has {}{} tokens, but prompt and output together may have {} ({}): shorten it or set "
        "truncate",
        over, input, longest, explain_longest(job, longest, room));
  }

  const int32_t prompt = has_encoder ? 1 : static_cast<int32_t>(input);
  const int32_t left = longest - prompt;
  const int32_t wanted = wanted_new_tokens(rules, prompt, has_encoder).value_or(left);
  const int32_t needed = rules.maximum_is_requested ? wanted : fewest_new_tokens;
  if (needed > left) {
    const char* field = rules.max_new_tokens ? "max_new_tokens" : "max_length";
    if (has_encoder) {
      refuse("{} asks for {} new tokens, but an output may have {} ({})", field, needed, left,
             explain_longest(job, longest, room));
    }
    refuse("the prompt has {} tokens and {} asks for {} more, {} in all, but a sequence may have {} ({})",
           prompt, field, needed, int64_t{prompt} + needed, longest, explain_longest(job, longest, room));
  }
  const uint64_t affordable = affordable_new_tokens(job, prompt, limits);
  if (std::cmp_greater(needed, affordable)) {
    refuse("{} sequences of {} tokens, with any top_logprobs, come to more than {}", sequence_count(job),
           needed, describe_limit(limits, &Limits::output_tokens));
  }

  const auto most = static_cast<int32_t>(std::min<uint64_t>(std::min(wanted, left), affordable));
  const int32_t fewest = rules.min_new_tokens.value_or(rules.min_length - prompt);
  return {.input = static_cast<int32_t>(input),
          .max_new_tokens = most,
          .min_new_tokens = std::clamp(fewest, 0, most),
          .least_room = prompt + needed};
}

}  // namespace shardwise::coordinator
