// The settings of a beam search, accepted where transformers' generate() accepts them.
#pragma once

#include "comm/wire/job.h"
#include "coordinator/api/limits.h"
#include "coordinator/api/settings.h"

namespace shardwise::coordinator {

// Fills the beam fields of `decoding`, whose other fields are resolved already. Throws RequestError.
void resolve_beams(const Settings& settings, const Limits& limits, wire::Decoding& decoding);

}  // namespace shardwise::coordinator
