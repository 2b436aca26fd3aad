// What the ranks of a replica send each other. They run the same binary, so these carry no version.
#pragma once

#include <string>
#include <string_view>

#include "worker/engine/executor.h"
#include "worker/resources/memory_plan.h"

namespace shardwise::worker {

// What a rank has found out before it loads anything.
struct RankSurvey {
  uint64_t fingerprint = 0;
  int32_t pid = 0;
  kernels::DeviceDescription device;
  RankMemory memory;
};

// Message is StepPlan, kernels::Answers or RankSurvey.
template <typename Message>
std::string serialise(const Message& message);

template <typename Message>
Message deserialise(std::string_view bytes);

}  // namespace shardwise::worker
