// From a request's settings to the rules that a replica applies, with the meanings of transformers'
// generate().
#pragma once

#include "comm/wire/job.h"
#include "coordinator/api/limits.h"
#include "coordinator/api/settings.h"

namespace shardwise::coordinator {

// Fills all but the lengths, which depend on the replica. Throws RequestError.
wire::Decoding resolve_decoding(const Settings& settings, const Limits& limits);

int32_t resolve_output_count(const Settings& settings, const wire::Decoding& decoding, const Limits& limits);

}  // namespace shardwise::coordinator
