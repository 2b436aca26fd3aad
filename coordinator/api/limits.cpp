#include "coordinator/api/limits.h"

#include <fmt/core.h>

#include <algorithm>

namespace shardwise::coordinator {

std::span<const LimitFlag> limit_flags() {
  using enum LimitUnit;
  static constexpr LimitFlag kFlags[] = {
      {"--max-request-size", "Largest request", kBytes, &Limits::request_bytes},
      {"--max-request-depth", "Deepest nesting of a request's JSON", kCount, &Limits::request_depth},
      {"--max-id-size", "Longest id of a request", kBytes, &Limits::id_bytes},
      {"--max-samples", "Most outputs of one request", kCount, &Limits::samples},
      {"--max-beams", "Most beams of one request; a replica takes up to 128", kCount, &Limits::beams},
      {"--max-output-tokens", "Most tokens in all the outputs of one request", kCount,
       &Limits::output_tokens},
      {"--max-top-logprobs", "Largest top_logprobs", kCount, &Limits::top_logprobs},
      {"--max-stop-strings", "Most stop strings in a request", kCount, &Limits::stop_strings},
      {"--max-stop-string-size", "Longest stop string", kBytes, &Limits::stop_string_bytes},
      {"--max-bad-word-ids", "Most token ids in a request's bad_words_ids", kCount, &Limits::bad_word_ids},
      {"--max-requests", "Most requests in flight; half for one client", kCount, &Limits::accepted_requests},
      {"--max-request-memory", "Most memory for requests in flight; half for one client", kBytes,
       &Limits::accepted_bytes},
      {"--max-unread-per-client", "Most replies that one client may leave unread", kBytes,
       &Limits::unread_client_bytes},
      {"--max-unread", "Most replies that all clients may leave unread", kBytes, &Limits::unread_bytes},
      {"--stall-timeout", "How long a client may read none of its replies", kSeconds, &Limits::stall_seconds},
      {"--dead-timeout", "How long a replica may be silent before it counts as dead", kSeconds,
       &Limits::dead_seconds},
      {"--drain-timeout", "How long running requests get to finish at shutdown", kSeconds,
       &Limits::drain_seconds},
  };
  return kFlags;
}

std::string describe_limit(const Limits& limits, uint64_t Limits::*field) {
  const LimitFlag& limit = *std::ranges::find(limit_flags(), field, &LimitFlag::field);
  const char* unit = limit.unit == LimitUnit::kBytes     ? " bytes"
                     : limit.unit == LimitUnit::kSeconds ? " s"
                                                         : "";
  return fmt::format("the limit of {}{} ({})", limits.*field, unit, limit.flag);
}

}  // namespace shardwise::coordinator
