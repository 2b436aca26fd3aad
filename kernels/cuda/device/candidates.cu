// One block finds the best of each slice of a row, and then one finds the best of those.
#include "kernels/cuda/device/candidates.h"
#include "kernels/cuda/device/ptx.cuh"
#include "kernels/cuda/device/reductions.cuh"
#include "kernels/noise.h"

namespace shardwise::kernels::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;
static_assert(kDigits == kThreads, "each thread clears one counter");

struct Selection {
  int counts[kDigits];
  uint64_t prefix;  // The leading digits of the worst key that is kept.
  int wanted;       // Of the keys with that prefix.
  bool settled;     // All of them are wanted.
  int written;
};

struct SharedMemory {
  Selection selection;
  float reduction[kWarpSize];
  float scores[kSliceTokens];
};

// Larger for a candidate that ranks before another, and never the same for two.
__device__ uint64_t key_of(const Candidate& candidate) {
  const uint32_t bits = __float_as_uint(candidate.score + 0.0F);  // Adding zero turns -0 into +0.
  const uint32_t ordered = (bits >> 31) != 0 ? ~bits : bits | 0x80000000;
  return uint64_t{ordered} << 32 | ~static_cast<uint32_t>(candidate.token);
}

// The first warp finds the digit within which the wanted number is reached, counting from the top.
__device__ void choose_digit(Selection& selection, uint64_t prefix, int wanted) {
  constexpr int kLaneDigits = kDigits / kWarpSize;
  const int top = kDigits - 1 - lane_index() * kLaneDigits;
  int own = 0;
  for (int digit = top; digit > top - kLaneDigits; --digit) own += selection.counts[digit];
  int above = own;
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const int earlier = __shfl_up_sync(kWholeWarp, above, distance);
    if (lane_index() >= distance) above += earlier;
  }
  above -= own;
  for (int digit = top; digit > top - kLaneDigits; --digit) {
    const int count = selection.counts[digit];
    // Digit 0 also stands for there being too few in all.
    if (above < wanted && (above + count >= wanted || digit == 0)) {
      selection.prefix = prefix << kDigitBits | digit;
      selection.wanted = wanted - above;
      selection.settled = above + count <= wanted;
    }
    above += count;
  }
}

// A radix select by the whole block. Writes the best `wanted` of candidate_at(0..count) that are not banned,
// fills up with banned ones, and returns how many it found.
template <typename CandidateAt>
__device__ int select_best(int count, const CandidateAt& candidate_at, int wanted, Candidate* best,
                           Selection& selection) {
  if (wanted == 0) return 0;
  const auto for_each_allowed = [&](const auto& visit) {
    for (int index = thread_index(); index < count; index += kThreads) {
      const Candidate candidate = candidate_at(index);
      if (candidate.score > kBanned) visit(candidate, key_of(candidate));
    }
  };
  if (thread_index() == 0) selection.written = 0;
  uint64_t prefix = 0;
  int shift = 64;
  int still_wanted = wanted;
  for (bool settled = false; !settled;) {
    shift -= kDigitBits;
    selection.counts[thread_index()] = 0;
    __syncthreads();
    for_each_allowed([&](const Candidate& /*candidate*/, uint64_t key) {
      if (key >> shift >> kDigitBits == prefix) atomicAdd(&selection.counts[(key >> shift) % kDigits], 1);
    });
    __syncthreads();
    if (warp_index() == 0) choose_digit(selection, prefix, still_wanted);
    __syncthreads();
    prefix = selection.prefix;
    still_wanted = selection.wanted;
    settled = selection.settled;
  }
  for_each_allowed([&](const Candidate& candidate, uint64_t key) {
    if (key >> shift >= prefix) best[atomicAdd(&selection.written, 1)] = candidate;
  });
  __syncthreads();
  const int found = selection.written;
  for (int index = found + thread_index(); index < wanted; index += kThreads)
    best[index] = {.score = kBanned};
  return found;
}

// Safe where the maximum is infinite.
__device__ float relative_exponential(float score, float maximum) {
  return score == maximum ? 1 : expf(score - maximum);
}

__device__ SliceSummary* summaries_of(const SearchArguments& arguments, const Search& search) {
  return reinterpret_cast<SliceSummary*>(arguments.scratch + search.scratch_offset);
}

__device__ Candidate* slice_candidates_of(const SearchArguments& arguments, const Search& search) {
  return reinterpret_cast<Candidate*>(summaries_of(arguments, search) + arguments.slices());
}

__global__ void __launch_bounds__(kThreads, 4) search_slice(SearchArguments arguments) {
  auto& [selection, reduction, shared_scores] = *static_cast<SharedMemory*>(ptx::shared_memory());
  float* const scores = shared_scores;
  const Search search = arguments.searches[block_column()];
  const Query& query = search.query;
  const int slice = block_row();
  const int first_token = arguments.held.begin + slice * kSliceTokens;
  const int count = slice + 1 < arguments.slices() ? kSliceTokens : arguments.held.end - first_token;
  const float* const logits =
      arguments.logits.floats(query.output - arguments.first_output) + slice * kSliceTokens;

  SliceSummary summary{.maximum = kBanned, .sum = 0, .poison = 0};
  for (int index = thread_index(); index < count; index += kThreads) {
    scores[index] = logits[index] / query.temperature;
    summary.poison += logits[index] * 0;
  }
  summary.poison = reduce_block<Sum>(summary.poison, reduction);  // Its barriers also order the edits.
  for (int index = thread_index(); index < query.edit_count; index += kThreads) {
    const LogitEdit edit = arguments.edits[query.first_edit + index];
    const int place = edit.token - first_token;
    if (place >= 0 && place < count) scores[place] = edit.apply(logits[place]) / query.temperature;
  }
  __syncthreads();

  // From here on a thread keeps to its own scores.
  if (query.wants_log_sum) {
    for (int index = thread_index(); index < count; index += kThreads)
      summary.maximum = fmaxf(summary.maximum, scores[index]);
    summary.maximum = reduce_block<Maximum>(summary.maximum, reduction);
    for (int index = thread_index(); index < count; index += kThreads) {
      summary.sum += relative_exponential(scores[index], summary.maximum);
    }
    summary.sum = reduce_block<Sum>(summary.sum, reduction);
  }
  if (thread_index() == 0) summaries_of(arguments, search)[slice] = summary;
  if (query.noisy) {
    for (int index = thread_index(); index < count; index += kThreads) {
      scores[index] += gumbel_noise(query.noise_key, first_token + index);
    }
  }
  const auto candidate_at = [&](int index) {
    return Candidate{first_token + index, scores[index], logits[index]};
  };
  select_best(count, candidate_at, search.slice_candidates(),
              slice_candidates_of(arguments, search) + slice * search.slice_candidates(), selection);
}

__global__ void __launch_bounds__(kThreads) join_slices(SearchArguments arguments) {
  SharedMemory& shared = *static_cast<SharedMemory*>(ptx::shared_memory());
  const Search search = arguments.searches[block_column()];
  const Query& query = search.query;
  const Candidate* const pool = slice_candidates_of(arguments, search);
  const int found = select_best(
      arguments.slices() * search.slice_candidates(), [&](int index) { return pool[index]; },
      query.candidate_count, arguments.candidates + search.first_candidate, shared.selection);
  if (warp_index() != 0) return;

  const SliceSummary* const slices = summaries_of(arguments, search);
  SliceSummary whole{.maximum = kBanned, .sum = 0, .poison = 0};
  for (int slice = lane_index(); slice < arguments.slices(); slice += kWarpSize) {
    whole.maximum = fmaxf(whole.maximum, slices[slice].maximum);
  }
  whole.maximum = reduce_lanes<Maximum>(whole.maximum);
  for (int slice = lane_index(); slice < arguments.slices(); slice += kWarpSize) {
    whole.sum += slices[slice].sum * relative_exponential(slices[slice].maximum, whole.maximum);
    whole.poison += slices[slice].poison;
  }
  whole.sum = reduce_lanes<Sum>(whole.sum);
  whole.poison = reduce_lanes<Sum>(whole.poison);
  if (lane_index() != 0) return;

  const float* const logits = arguments.logits.floats(query.output - arguments.first_output);
  arguments.answers[block_column()] = {.first_candidate = search.first_candidate,
                                       .candidate_count = found,
                                       .log_sum = query.wants_log_sum ? whole.maximum + logf(whole.sum) : 0,
                                       .probe_logit = arguments.held.contains(query.probe_token)
                                                          ? logits[query.probe_token - arguments.held.begin]
                                                          : 0,
                                       .finite = whole.poison == 0};
}

}  // namespace

void launch_searches(const SearchArguments& arguments, cudaStream_t stream) {
  launch(search_slice, {arguments.search_count, arguments.slices(), kThreads, sizeof(SharedMemory)}, stream,
         arguments);
  launch(join_slices, {arguments.search_count, 1, kThreads, sizeof(SharedMemory)}, stream, arguments);
}

}  // namespace shardwise::kernels::cuda
