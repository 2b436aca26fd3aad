// The names and the JSON types of a message's fields. Everything here throws RequestError.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "coordinator/api/request_fields.h"

namespace shardwise::coordinator {

// The message must be within a limit of depth.
nlohmann::json parse_object(std::string_view message);

// Returns the object without its null fields, once every field is known and of the right kind.
nlohmann::json parse_request_fields(std::string_view message);

// Checks a cancel or a status message, which has only `type` and `id`.
void check_control_message(std::string_view message);

void check_kind(std::string_view name, FieldKind kind, const nlohmann::json& value);

// A value as an error message shows it: short, however large it is.
std::string excerpt(const nlohmann::json& value);

}  // namespace shardwise::coordinator
