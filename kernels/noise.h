// Sampling noise as a pure function of a key and a token. The best of (score + noise) is a draw from the
// softmax of the scores, and it is the same draw however the vocabulary is sharded or the rows are batched.
#pragma once

#include <cmath>
#include <cstdint>

// constexpr functions need no such mark.
#ifdef __CUDACC__
#define SHARDWISE_ON_ANY_DEVICE __host__ __device__
#else
#define SHARDWISE_ON_ANY_DEVICE
#endif

namespace shardwise::kernels {

// Element `index` of the SplitMix64 sequence that starts at `key`.
constexpr uint64_t random_bits(uint64_t key, uint64_t index) {
  uint64_t bits = key + (index + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// Standard Gumbel noise. Smaller bits give larger noise, so the tail that decides a draw lies where a float
// is most precise.
SHARDWISE_ON_ANY_DEVICE inline float gumbel_from_bits(uint64_t bits) {
  const float uniform = fminf((static_cast<float>(bits) + 1) * 0x1p-64F, 1 - 0x1p-24F);
  return -logf(-log1pf(-uniform));
}

SHARDWISE_ON_ANY_DEVICE inline float gumbel_noise(uint64_t key, int32_t token) {
  return gumbel_from_bits(random_bits(key, token));
}

}  // namespace shardwise::kernels
