// Rotary position frequencies, from the fields of either transformers 4 or 5.
#pragma once

#include "worker/checkpoint/json_object.h"
#include "worker/model/spec.h"

namespace shardwise::worker {

struct ScaledRotary {
  RotaryPositions positions;
  int32_t context_length = 0;
};

// `stated_positions` is max_position_embeddings. Linear and YaRN scaling may reach beyond it.
ScaledRotary read_rotary(const JsonObject& config, int32_t head_size, int32_t stated_positions);

}  // namespace shardwise::worker
