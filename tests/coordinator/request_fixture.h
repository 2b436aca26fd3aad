// Requests through the parser alone, with no sockets.
#pragma once

#include <fmt/core.h>

#include "coordinator/api/request.h"
#include "tests/coordinator/harness.h"

namespace shardwise::coordinator {

class RequestTest : public testing::Test {
 protected:
  // `fields` is a JSON object without its braces. The prompt has five tokens unless they replace it.
  ParsedRequest parse(const std::string& fields) {
    return RequestParser(model_, limits_)
        .parse(R"({"prompt": "hello")" + (fields.empty() ? "" : "," + fields) + "}");
  }

  wire::Job job(const std::string& fields, wire::Room room = {kContextLength}) {
    ParsedRequest parsed = parse(fields);
    if (const auto* error = std::get_if<RequestError>(&parsed)) throw *error;
    auto& request = std::get<GenerateRequest>(parsed);
    room.longest_source = model_.source_length;
    const Lengths lengths = resolve_lengths(request.length_rules, request.job, room, limits_);
    truncate_input(request.length_rules, lengths.input, input_of(request.job));
    request.job.decoding.max_new_tokens = lengths.max_new_tokens;
    request.job.decoding.min_new_tokens = lengths.min_new_tokens;
    return request.job;
  }

  wire::Decoding decoding(const std::string& fields) { return job(fields).decoding; }

  std::string refusal(const std::string& fields) {
    const ParsedRequest parsed = parse(fields);
    const auto* error = std::get_if<RequestError>(&parsed);
    return error != nullptr && error->code() == ErrorCode::kInvalidRequest ? error->what() : "not refused";
  }

  void set_defaults(const std::string& fields) {
    folder_.write("generation_config.json", '{' + fields + '}');
  }

  static std::string prompt_of(size_t bytes) {
    return fmt::format(R"("prompt": "{}")", std::string(bytes, 'a'));
  }

  ModelFolder folder_;
  ServedModel model_ = folder_.model();
  Limits limits_;
};

}  // namespace shardwise::coordinator
