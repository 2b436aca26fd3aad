#include "launch/commands/request_flags.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "coordinator/api/decoding_rules.h"
#include "coordinator/api/field_checks.h"
#include "coordinator/api/request_error.h"
#include "launch/cli/values.h"

namespace shardwise::launch {
namespace {

using coordinator::FieldKind;
using nlohmann::json;

json checked_text(const std::string& text) {
  json value = text;
  try {
    value.dump();
  } catch (const json::type_error&) {
    throw std::invalid_argument("the text is not valid UTF-8");
  }
  return value;
}

json parse_json(const std::string& text, const char* example) {
  // No field nests deeper, and copying or printing JSON recurses.
  const auto refuse_deep = [](int depth, json::parse_event_t, json&) {
    if (depth > 2) throw std::invalid_argument("the JSON is nested too deeply");
    return true;
  };
  json value = json::parse(text, refuse_deep, /*allow_exceptions=*/false);
  if (!value.is_structured()) {
    throw std::invalid_argument(std::string("expected JSON such as ") + example + ", got '" + text + "'");
  }
  return value;
}

// Seeds go up to 2^64 - 1.
json parse_wide_integer(const std::string& text) {
  json value = json::parse(text, nullptr, /*allow_exceptions=*/false);
  return value.is_number_unsigned() ? value : json(parse_integer(text));
}

void apply_flag(FieldKind kind, const std::string& text, json& value) {
  const bool is_boolean = text == "true" || text == "false";
  switch (kind) {
    case FieldKind::kInteger:
      value = parse_wide_integer(text);
      break;
    case FieldKind::kNumber:
      value = parse_number(text);
      break;
    case FieldKind::kString:
      value = checked_text(text);
      break;
    case FieldKind::kStrings:
      value.push_back(checked_text(text));
      break;
    case FieldKind::kTokens:
      if (!text.starts_with('[')) {
        value.push_back(parse_integer(text));
      } else {
        value = parse_json(text, "[2, 7]");
      }
      break;
    case FieldKind::kTokenLists:
      value = parse_json(text, "[[15], [8, 23]]");
      break;
    case FieldKind::kTokenBiases:
      value = parse_json(text, R"({"50256": -100})");
      break;
    case FieldKind::kBoolean:
    case FieldKind::kBooleanOrCount:
    case FieldKind::kBooleanOrNever:
      if (!value.is_null() && (value == false) != (text == "false")) {
        throw std::invalid_argument("it is given together with its opposite");
      }
      value = is_boolean                           ? json(text == "true")
              : kind == FieldKind::kBooleanOrCount ? json(parse_count(text))
                                                   : json(parse_choice(text, {"true", "false", "never"}));
      break;
  }
}

// Those of a model that would take the request, if any would: what the request leaves out suits what it
// gives.
json lenient_defaults(const json& request) {
  const json groups = request.value("num_beam_groups", json(1));
  const json outputs = request.value("num_return_sequences", json(1));
  if (groups > 1) {
    const double beams =
        std::ceil(std::max(outputs.get<double>(), 1.0) / groups.get<double>()) * groups.get<double>();
    return {{"num_beams", beams}, {"diversity_penalty", 1}};
  }
  const bool is_greedy = !request.value("do_sample", request.value("temperature", 1.0) != 0);
  if (!is_greedy) return {{"do_sample", true}};
  return {{"num_beams", std::max(outputs, json(1))}};
}

}  // namespace

std::string flag_of(std::string_view field) {
  std::string flag = "--" + std::string(field);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

OptionGroup batch_options(Settings& settings) {
  BatchFiles& batch = settings.batch;
  return {"Batch files",
          {{"--input", "FILE", "A .jsonl of requests, or text with a prompt on each line; - is stdin",
            [&](const std::string& path) {
              if (settings.prompt) throw UsageError("give PROMPT or --input, not both");
              batch.input = path;
            }},
           {"--output", "FILE", "Where the replies go, one on each line (default: stdout)",
            [&](const std::string& path) {
              if (!batch.input) throw UsageError("--output needs --input");
              batch.output = path;
            }},
           {"--resume", "", "Go on after the replies that --output already has", [&](const std::string&) {
              if (batch.output == "-") throw UsageError("--resume needs --input and an --output file");
              batch.resume = true;
            }}}};
}

json build_request(const std::string& prompt, const std::vector<GenerationFlag>& flags) {
  json request;
  std::string argument = "PROMPT";
  try {
    request["prompt"] = checked_text(prompt);
    for (const auto& [field, text] : flags) {
      argument = flag_of(field->name);
      apply_flag(field->kind, text, request[std::string(field->name)]);
    }
  } catch (const std::invalid_argument& error) {
    throw UsageError(argument + ": " + error.what());
  }
  return request;
}

void check_without_model(const json& request, const Settings& settings) {
  coordinator::Limits limits = settings.limits;
  if (settings.connect) {
    for (const auto& limit : coordinator::limit_flags()) limits.*limit.field = INT32_MAX;
  }
  try {
    const json fields = coordinator::parse_request_fields(request.dump());
    const coordinator::ModelDefaults defaults{.fields = lenient_defaults(fields)};
    const coordinator::Settings rules(fields, defaults, /*vocabulary_size=*/INT32_MAX);
    resolve_output_count(rules, resolve_decoding(rules, limits), limits);
  } catch (const coordinator::RequestError& error) {
    throw UsageError(error.what());
  }
}

}  // namespace shardwise::launch
