// transformers' _beam_search and, from 4.55, _group_beam_search, over dense logits and whole histories.
#pragma once

#include <cstdint>
#include <vector>

#include "comm/wire/job.h"
#include "tests/worker/engine/fake_model.h"

namespace shardwise::worker {

// Every finished beam, best first. The placeholders that transformers scores -1e9 or less are left out.
std::vector<wire::OutputUpdate> reference_beams(const FakeModel& model, const wire::Job& job,
                                                int32_t longest_sequence);

}  // namespace shardwise::worker
