#include "coordinator/api/lengths.h"

#include <algorithm>

#include "coordinator/api/request_error.h"

namespace shardwise::coordinator {
namespace {

constexpr std::string_view kLongestSequence = "set by the model's context, --max-context and --kv-memory";

// The maximum that the request or the model has set.
std::optional<int32_t> wanted_new_tokens(const LengthRules& rules, int32_t prompt) {
  if (rules.max_new_tokens || !rules.max_length) return rules.max_new_tokens;
  if (*rules.max_length <= prompt) {
    refuse("the prompt has {} tokens, but {}max_length is {} and counts the prompt: set max_new_tokens",
           prompt, rules.maximum_is_requested ? "" : "the model's ", *rules.max_length);
  }
  return *rules.max_length - prompt;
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
  return (limits.output_tokens - for_prompt) / (job.output_count * (decoding.logprobs ? 1 + best : 1));
}

}  // namespace

size_t kept_prompt_length(const LengthRules& rules, size_t prompt_length, int32_t longest_sequence) {
  if (rules.truncate_to) return std::min<size_t>(prompt_length, *rules.truncate_to);
  if (!rules.truncate_to_fit) return prompt_length;
  int32_t room = longest_sequence - (rules.maximum_is_requested ? rules.max_new_tokens.value_or(1) : 1);
  if (!rules.max_new_tokens && rules.max_length) room = std::min(room, *rules.max_length - 1);
  return std::min<size_t>(prompt_length, std::max(room, 1));
}

void truncate_prompt(const LengthRules& rules, size_t length, std::vector<int32_t>& prompt) {
  if (length >= prompt.size()) return;
  const auto tail = std::min<ptrdiff_t>(rules.trailing_special_tokens, static_cast<ptrdiff_t>(length));
  prompt.erase(prompt.begin() + static_cast<ptrdiff_t>(length) - tail, prompt.end() - tail);
  prompt.shrink_to_fit();
}

Lengths resolve_lengths(const LengthRules& rules, const wire::Job& job, int32_t longest_sequence,
                        const Limits& limits) {
  const size_t kept = kept_prompt_length(rules, job.prompt.size(), longest_sequence);
  const int32_t fewest_new_tokens = rules.max_new_tokens == 0 ? 0 : 1;
  if (std::cmp_greater(kept + fewest_new_tokens, longest_sequence)) {
    refuse(
        "the prompt has {}{} tokens, but prompt and output together may have {} ({}): shorten it or set "
        "truncate",
        rules.prompt_is_partial && kept == job.prompt.size() ? "over " : "", kept, longest_sequence,
        kLongestSequence);
  }
  const auto prompt = static_cast<int32_t>(kept);
  const int32_t room = longest_sequence - prompt;
  const int32_t wanted = wanted_new_tokens(rules, prompt).value_or(room);
  const int32_t needed = rules.maximum_is_requested ? wanted : fewest_new_tokens;
  if (needed > room) {
    refuse("the prompt has {} tokens and {} asks for {} more, {} in all, but a sequence may have {} ({})",
           prompt, rules.max_new_tokens ? "max_new_tokens" : "max_length", needed, int64_t{prompt} + needed,
           longest_sequence, kLongestSequence);
  }
  const uint64_t affordable = affordable_new_tokens(job, prompt, limits);
  if (std::cmp_greater(needed, affordable)) {
    refuse("{} outputs of {} tokens, with any top_logprobs, come to more than {}", job.output_count, needed,
           describe_limit(limits, &Limits::output_tokens));
  }

  const auto most = static_cast<int32_t>(std::min<uint64_t>(std::min(wanted, room), affordable));
  const int32_t fewest = rules.min_new_tokens.value_or(rules.min_length - prompt);
  return {.prompt = prompt,
          .max_new_tokens = most,
          .min_new_tokens = std::clamp(fewest, 0, most),
          .least_room = prompt + needed};
}

}  // namespace shardwise::coordinator
