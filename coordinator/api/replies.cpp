// Replies are written as text, not built as JSON trees: one is made for every streamed token.
#include "coordinator/api/replies.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

namespace shardwise::coordinator {
namespace {

using nlohmann::json;

constexpr size_t kUsualDeltaBytes = 128;

std::string dump(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

std::string_view code_name(ErrorCode code) {
  constexpr std::string_view kNames[] = {"invalid_request", "overloaded", "unavailable",
                                         "cancelled",       "timeout",    "internal"};
  return kNames[static_cast<size_t>(code)];
}

void write(std::string& out, std::string_view text) {
  const bool is_plain = std::ranges::all_of(
      text, [](unsigned char byte) { return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\'; });
  if (is_plain) {
    out.append(1, '"').append(text).append(1, '"');
  } else {
    out += dump(text);
  }
}

void write(std::string& out, std::integral auto integer) {
  const fmt::format_int digits(integer);
  out.append(digits.data(), digits.size());
}

// JSON has no infinity, so the largest float stands for it; NaN is null.
void write(std::string& out, float number) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  if (std::isnan(number)) {
    out += "null";
    return;
  }
  const std::string digits = fmt::to_string(std::clamp(number, -kLargest, kLargest));
  out += digits;
  if (digits.find_first_of(".e") == std::string::npos) out += ".0";  // Typed clients expect a float.
}

// Declared first, because values nest.
void write(std::string& out, const wire::TokenLogprob& candidate);
void write(std::string& out, const std::vector<wire::TokenLogprob>& candidates);

template <class T>
void write(std::string& out, std::span<const T> items) {
  out += '[';
  for (const T& item : items) {
    if (&item != items.data()) out += ',';
    write(out, item);
  }
  out += ']';
}

template <class Value>
void write_field(std::string& out, std::string_view name, const Value& value) {
  out.append(out.back() == '{' ? "\"" : ",\"").append(name).append("\":");
  write(out, value);
}

void write(std::string& out, const wire::TokenLogprob& candidate) {
  out += '{';
  write_field(out, "token_id", candidate.token);
  write_field(out, "logprob", candidate.logprob);
  out += '}';
}

void write(std::string& out, const std::vector<wire::TokenLogprob>& candidates) {
  write(out, std::span(candidates));
}

std::string open_reply(const RequestName& name, std::string_view type) {
  std::string out;
  out.reserve(kUsualDeltaBytes);
  out += '{';
  if (name) write_field(out, "id", *name);
  write_field(out, "type", type);
  return out;
}

void write_output_fields(std::string& out, const Output& output, const OutputGain& from,
                         const wire::Decoding& decoding) {
  write_field(out, "text", std::string_view(output.text).substr(from.first_byte));
  write_field(out, "token_ids", std::span(output.tokens).subspan(from.first_token));
  if (!decoding.logprobs) return;
  write_field(out, "logprobs", std::span(output.logprobs.chosen).subspan(from.first_token));
  if (decoding.top_logprobs > 0) {
    write_field(out, "top_logprobs", std::span(output.logprobs.best).subspan(from.first_token));
  }
}

json replica_json(const ReplicaStatus& replica) {
  const wire::ReplicaReport& report = replica.report;
  json ranks = json::array();
  for (const wire::RankReport& rank : report.ranks) {
    ranks.push_back({{"host", rank.host},
                     {"pid", rank.pid},
                     {"device", rank.device},
                     {"kernels", rank.kernels},
                     {"threads", rank.threads},
                     {"weight_bytes", rank.weight_bytes},
                     {"kv_bytes", rank.kv_bytes}});
  }
  json fields = {{"state", replica.state},        {"running", replica.running},
                 {"restarts", replica.restarts},  {"ranks", std::move(ranks)},
                 {"precision", report.precision}, {"longest_sequence", report.longest_sequence},
                 {"blocks", report.load.blocks},  {"blocks_in_use", report.load.blocks_in_use},
                 {"steps", report.load.steps},    {"preemptions", report.load.preemptions}};
  if (!report.failure.empty()) fields["failure"] = report.failure;
  return fields;
}

}  // namespace

std::string delta_reply(const RequestName& name, const Answer& answer, const OutputGain& gain) {
  std::string out = open_reply(name, "delta");
  write_field(out, "index", gain.index);
  write_output_fields(out, answer.outputs()[gain.index], gain, answer.job().decoding);
  out += '}';
  return out;
}

std::string done_reply(const RequestName& name, const Answer& answer) {
  const wire::Decoding& decoding = answer.job().decoding;
  std::string out = open_reply(name, "done");
  size_t completion_tokens = 0;
  out += R"(,"outputs":[)";
  for (const Output& output : answer.outputs()) {
    out += out.back() == '[' ? "{" : ",{";
    write_output_fields(out, output, {}, decoding);
    write_field(out, "finish_reason", output.finish_reason == wire::FinishReason::kStop ? "stop" : "length");
    if (output.score) write_field(out, "score", *output.score);
    out += '}';
    completion_tokens += output.tokens.size();
  }
  out += ']';
  if (decoding.prompt_logprobs) {
    write_field(out, "prompt_logprobs", std::span(answer.prompt_logprobs().chosen));
    if (decoding.top_logprobs > 0)
      write_field(out, "prompt_top_logprobs", std::span(answer.prompt_logprobs().best));
  }
  out += R"(,"usage":{)";
  write_field(out, "prompt_tokens", input_of(answer.job()).size());
  write_field(out, "completion_tokens", completion_tokens);
  write_field(out, "cached_tokens", answer.cached_tokens());
  out += "}}";
  return out;
}

std::string error_reply(const RequestName& name, const RequestError& error) {
  std::string out = open_reply(name, "error");
  write_field(out, "code", code_name(error.code()));
  write_field(out, "message", error.what());
  out += '}';
  return out;
}

std::string tokens_reply(const RequestName& name, std::span<const int32_t> tokens) {
  std::string out = open_reply(name, "tokens");
  write_field(out, "token_ids", tokens);
  out += '}';
  return out;
}

std::string status_reply(const RequestName& name, const ClusterStatus& status) {
  json reply = {{"type", "status"},          {"ready", status.ready},
                {"model", status.model},     {"longest_sequence", status.longest_sequence},
                {"waiting", status.waiting}, {"replicas", json::array()}};
  if (name) reply["id"] = *name;
  for (const ReplicaStatus& replica : status.replicas) reply["replicas"].push_back(replica_json(replica));
  return dump(reply);
}

}  // namespace shardwise::coordinator
