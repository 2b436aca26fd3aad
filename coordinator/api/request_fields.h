// The generation fields of a request. The validator and the command line's flags are both made from them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace shardwise::coordinator {

// The JSON that a field takes.
enum class FieldKind : uint8_t {
  kBoolean,
  kInteger,
  kNumber,
  kString,
  kStrings,         // A string, or a list of them.
  kTokens,          // A token id, or a list of them.
  kTokenLists,      // A list of lists of token ids.
  kTokenBiases,     // An object from token id to number, such as {"50256": -100}.
  kBooleanOrCount,  // true, false or a positive integer.
  kBooleanOrNever,  // true, false or "never".
};

struct RequestField {
  std::string_view name;  // "max_new_tokens", whose flag is --max-new-tokens.
  FieldKind kind;
  std::string_view description;
  bool has_model_default = false;  // Whether transformers' generate() knows it, so that a model may set it.
};

// Every field but `type`, `id` and the inputs (`prompt`, `input_ids`, `messages`).
std::span<const RequestField> request_fields();

}  // namespace shardwise::coordinator
