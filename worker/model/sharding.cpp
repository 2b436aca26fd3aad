#include "worker/model/sharding.h"

#include <fmt/format.h>

#include <algorithm>

namespace shardwise::worker {
namespace {

using kernels::divide_up;
using kernels::Range;

Range kv_heads_read_by(Range query_heads, int32_t group_size) {
  return {query_heads.begin / group_size, divide_up(query_heads.end, group_size)};
}

// A step waits for the slowest rank, and the KV cache of the fullest bounds them all. So the query heads are
// dealt evenly where that gives no rank an extra KV head, and by whole groups otherwise.
Range deal_query_heads(const AttentionSpec& attention, int32_t rank, int32_t ranks) {
  const int32_t group_size = attention.query_heads / attention.kv_heads;
  const Range all{0, attention.query_heads};
  int32_t most_kv_heads = 0;
  for (int32_t other = 0; other < ranks; ++other) {
    most_kv_heads = std::max(most_kv_heads, kv_heads_read_by(all.part(other, ranks), group_size).size());
  }
  if (most_kv_heads == divide_up(attention.kv_heads, ranks)) return all.part(rank, ranks);
  if (attention.kv_heads >= ranks) return Range{0, attention.kv_heads}.part(rank, ranks).scaled(group_size);

  // Fewer groups than ranks: each goes to several, which divide its query heads.
  for (int32_t group = 0;; ++group) {
    const Range sharers = Range{0, ranks}.part(group, attention.kv_heads);
    if (sharers.contains(rank)) {
      return Range{group, group + 1}.scaled(group_size).part(rank - sharers.begin, sharers.size());
    }
  }
}

}  // namespace

// Cuts at multiples of a size that fills the kernels' tiles, unless that would leave the parts uneven.
Range Sharding::part_of(int32_t size) const {
  constexpr int32_t kAlignment = 32;
  const int32_t unit = size >= 8 * kAlignment * ranks ? kAlignment : 1;
  const Range part = Range{0, divide_up(size, unit)}.part(rank, ranks).scaled(unit);
  return {part.begin, std::min(part.end, size)};
}

Sharding shard_for_rank(const ModelSpec& spec, int32_t rank, int32_t ranks) {
  const AttentionSpec& attention = spec.decoder.attention;
  const int32_t most_ranks =
      std::min({attention.query_heads, spec.decoder.feed_forward.size,
                spec.encoder.value_or(spec.decoder).feed_forward.size, spec.vocabulary_size});
  if (ranks > most_ranks) {
    throw std::runtime_error(
        fmt::format("cannot use {} ranks: this model, with {} query heads, allows at most {}", ranks,
                    attention.query_heads, most_ranks));
  }
  const int32_t group_size = attention.query_heads / attention.kv_heads;
  const Range query_heads = deal_query_heads(attention, rank, ranks);
  Sharding sharding{.query_heads = query_heads,
                    .kv_heads = kv_heads_read_by(query_heads, group_size),
                    .rank = rank,
                    .ranks = ranks};
  for (int32_t head = sharding.kv_heads.begin; head < sharding.kv_heads.end; ++head) {
    sharding.groups.push_back({std::max(head * group_size, query_heads.begin) - query_heads.begin,
                               std::min((head + 1) * group_size, query_heads.end) - query_heads.begin});
  }
  return sharding;
}

}  // namespace shardwise::worker
