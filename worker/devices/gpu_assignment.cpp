#include "worker/devices/gpu_assignment.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "worker/devices/gpu_search.h"

namespace shardwise::worker {
namespace {

bool sees_the_same(const GpuOffer& left, const GpuOffer& right) {
  return left.host == right.host && std::ranges::equal(left.gpus, right.gpus, {}, &Gpu::uuid, &Gpu::uuid);
}

bool may_share(const GpuOffer& left, const GpuOffer& right) {
  return left.nccl_host != right.nccl_host || (left.nccl_allows_sharing && right.nccl_allows_sharing);
}

void check_agreement(std::span<const GpuOffer> ranks) {
  const auto has_none = [](const GpuOffer& offer) { return offer.gpus.empty(); };
  const auto without = std::ranges::find_if(ranks, has_none);
  const auto with = std::ranges::find_if_not(ranks, has_none);
  if (without == ranks.end() || with == ranks.end()) return;
  throw std::runtime_error(fmt::format(
      "rank {} on {} has a GPU, but rank {} on {} has none: {}. Give every rank a GPU, or all of "
      "them --device cpu",
      with - ranks.begin(), with->host, without - ranks.begin(), without->host, without->absence));
}

}  // namespace

std::vector<Gpu> assign_gpus(std::span<const GpuOffer> ranks) {
  check_agreement(ranks);
  std::vector<Gpu> assigned;
  if (ranks.front().gpus.empty()) return assigned;
  for (const GpuOffer& offer : ranks) {
    const size_t rank = assigned.size();
    const auto is_alike = [&](const GpuOffer& other) { return sees_the_same(offer, other); };
    const Gpu& gpu = offer.gpus[std::ranges::count_if(ranks.first(rank), is_alike) % offer.gpus.size()];
    for (size_t earlier = 0; earlier < rank; ++earlier) {
      const bool is_taken = ranks[earlier].host == offer.host && assigned[earlier].uuid == gpu.uuid;
      if (!is_taken || may_share(ranks[earlier], offer)) continue;
      throw std::runtime_error(fmt::format(
          "too few GPUs on {}: ranks {} and {} would share {}, since rank {} may use only {}. Start fewer "
          "ranks there, or offer more GPUs (--gpus, CUDA_VISIBLE_DEVICES)",
          offer.host, earlier, rank, name_of(gpu), rank, offer.gpus.size()));
    }
    assigned.push_back(gpu);
  }
  return assigned;
}

}  // namespace shardwise::worker
