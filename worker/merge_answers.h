#pragma once

#include <span>

#include "kernels/batch.h"

namespace shardwise::worker {

// Joins each rank's answers, over its part of the vocabulary, into answers over the whole.
kernels::Answers merge_answers(const kernels::Questions& questions, std::span<const kernels::Answers> parts);

}  // namespace shardwise::worker
