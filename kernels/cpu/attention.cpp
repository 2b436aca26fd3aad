#include "kernels/cpu/attention.h"

#include <algorithm>
#include <limits>
#include <span>

namespace shardwise::kernels::cpu {
namespace {

// Keys are taken in runs that start at multiples of this position, under a running softmax. A query therefore
// meets the same arithmetic whether it comes alone or in the middle of a prompt.
constexpr int32_t kRunKeys = 256;
constexpr int32_t kRunBlocks = kRunKeys / kBlockTokens;

// The blocks of the first run of keys from `position` on, as far as the item sees them.
Range run_blocks(const AttentionItem& item, int32_t window, int32_t position) {
  const Range keys = item.visible_to({0, item.queries.size()}, window);
  const int32_t first = std::max(keys.begin, position);
  const int32_t end = std::min(keys.end, round_up(first + 1, kRunKeys));
  return first < end ? Range{first / kBlockTokens, divide_up(end, kBlockTokens)} : Range{};
}

class ItemAttention {
 public:
  ItemAttention(const AttentionPass& pass, const InstructionSet& instructions, int32_t item)
      : pass_(pass),
        cache_(pass.cache),
        vectors_(*instructions.vectors),
        input_type_(instructions.input_type_for(cache_.type())),
        multiply_tile_(instructions.tile(input_type_, cache_.type())),
        item_(pass.items[item]),
        next_item_(item + 1 < std::ssize(pass.items) ? &pass.items[item + 1] : nullptr),
        head_size_(pass.shape.head_size),
        value_width_(cache_.value_panels() * kPanelColumns),
        blocks_(&pass.batch.block_tables[item_.sequence.first_block]) {}

  void run() {
    const int32_t count = item_.queries.size();
    for (int32_t query = 0; query < count; ++query) start(query);
    const Range keys = visible_to({0, count});
    const int32_t tiles = divide_up(count, kTileRows);
    for (int32_t first = keys.begin / kRunKeys * kRunKeys; first < keys.end; first += kRunKeys) {
      for (int32_t tile = 0; tile < tiles; ++tile) {
        attend_to_run(Range{0, count}.part(tile, tiles), {first, first + kRunKeys});
      }
    }
    for (int32_t query = 0; query < count; ++query) {
      vectors_.scale_and_convert(weighted_values(query), head_size_, 1 / states_[query].sum,
                                 pass_.output.type, pass_.output.at(row_of(query), column_of(query)));
    }
  }

 private:
  [[nodiscard]] int32_t row_of(int32_t query) const { return item_.row_of(query); }
  [[nodiscard]] int32_t column_of(int32_t query) const { return item_.head_of(query) * head_size_; }
  [[nodiscard]] size_t query_bytes() const { return value_width_ * size_of(input_type_); }
  float* weighted_values(int32_t query) { return weighted_values_ + query * value_width_; }

  [[nodiscard]] Range visible_to(Range queries) const { return item_.visible_to(queries, pass_.op.window); }

  void start(int32_t query) {
    vectors_.scale_and_convert(pass_.projections.floats(row_of(query)) + column_of(query), head_size_, 1,
                               input_type_, queries_ + query * query_bytes());
    std::fill_n(weighted_values(query), value_width_, 0.0F);
    states_[query] = {.maximum = std::numeric_limits<float>::lowest(), .sum = 0};
  }

  void attend_to_run(Range queries, Range run) {
    const Range visible = visible_to(queries);
    const Range keys{std::max(run.begin, visible.begin / kBlockTokens * kBlockTokens),
                     std::min(run.end, visible.end)};
    if (keys.size() <= 0) return;
    const Range blocks{keys.begin / kBlockTokens, divide_up(keys.end, kBlockTokens)};
    score(queries, blocks);
    for (int32_t query = queries.begin; query < queries.end; ++query) {
      const Range own = visible_to({query, query + 1});
      const int32_t row = query - queries.begin;
      vectors_.continue_softmax({.scores = scores_[row],
                                 .count = blocks.size() * kBlockTokens,
                                 .visible = {own.begin - keys.begin, own.end - keys.begin},
                                 .scale = pass_.op.scale,
                                 .bias = bias_of(query, blocks.scaled(kBlockTokens)),
                                 .state = &states_[query],
                                 .weighted_values = weighted_values(query),
                                 .value_width = value_width_,
                                 .weights = weights_[row],
                                 .weight_type = input_type_});
    }
    add_values(queries, blocks, keys.size());
  }

  // The table's ends stand for all greater distances, so a run that passes them is copied and extended.
  const float* bias_of(int32_t query, Range keys) {
    if (!pass_.op.bias) return nullptr;
    const int32_t reach = pass_.op.bias->reach;
    const float* const centre = pass_.bias_table + item_.head_of(query) * (2 * reach + 1) + reach;
    const int32_t first = keys.begin - item_.position_of(query);
    const int32_t before = std::clamp(-reach - first, 0, keys.size());
    const int32_t through = std::clamp(reach + 1 - first, 0, keys.size());
    if (before == 0 && through == keys.size()) return centre + first;
    std::fill(bias_, bias_ + before, centre[-reach]);
    if (before < through) std::copy(centre + first + before, centre + first + through, bias_ + before);
    std::fill(bias_ + through, bias_ + keys.size(), centre[reach]);
    return bias_;
  }

  // The cache's pieces are too small and scattered for the hardware's prefetcher. So the first tile to read a
  // run's keys fetches its values, and the last to read those fetches the next keys.
  void score(Range queries, Range blocks) {
    Tile tile{.rows = queries.size(),
              .lines = cache_.key_lines(),
              .input = queries_ + queries.begin * query_bytes(),
              .input_stride = query_bytes(),
              .sums_stride = kRunKeys};
    const size_t keys = cache_.keys(pass_.op.layer, item_.kv_head);
    const size_t to_values = cache_.values(pass_.op.layer, item_.kv_head, 0) - keys;
    if (queries.begin == 0) tile.twin_offsets = &to_values;
    for (int32_t first = blocks.begin; first < blocks.end; first += kTilePanels) {
      tile.panel_count = std::min(kTilePanels, blocks.end - first);
      tile.sums = scores_[0] + (first - blocks.begin) * kBlockTokens;
      for (int32_t panel = 0; panel < tile.panel_count; ++panel) {
        tile.panels[panel] = cache_.block(blocks_[first + panel]) + keys;
      }
      multiply_tile_(tile);
    }
  }

  // Where the keys that this thread reads after `position` lie, counted from this item's values in block 0.
  bool find_next_keys(int32_t position, std::span<size_t, kRunBlocks> offsets) const {
    const bool goes_on = run_blocks(item_, pass_.op.window, position).size() > 0;
    const AttentionItem* const next = goes_on ? &item_ : next_item_;
    if (next == nullptr) return false;
    const Range blocks = run_blocks(*next, pass_.op.window, goes_on ? position : 0);
    const int32_t* const table = &pass_.batch.block_tables[next->sequence.first_block];
    const size_t to_keys =
        cache_.keys(pass_.op.layer, next->kv_head) - cache_.values(pass_.op.layer, item_.kv_head, 0);
    for (int32_t index = 0; index < kRunBlocks; ++index) {
      offsets[index] = table[std::min(blocks.begin + index, blocks.end - 1)] * cache_.block_bytes() + to_keys;
    }
    return true;
  }

  void add_values(Range queries, Range blocks, int32_t key_count) {
    size_t block_offsets[kRunBlocks];
    for (int32_t block = blocks.begin; block < blocks.end; ++block) {
      block_offsets[block - blocks.begin] = blocks_[block] * cache_.block_bytes();
    }
    Tile tile{.rows = queries.size(),
              .lines = lines_for_depth(cache_.type(), key_count),
              .input = weights_[0],
              .input_stride = sizeof weights_[0],
              .segment_offsets = block_offsets,
              .segment_lines = cache_.value_lines(),
              .sums_stride = static_cast<size_t>(value_width_),
              .accumulate = true};
    size_t key_offsets[kRunBlocks];
    if (queries.end == item_.queries.size() && find_next_keys(blocks.end * kBlockTokens, key_offsets))
      tile.twin_offsets = key_offsets;
    for (int32_t first = 0; first < cache_.value_panels(); first += kTilePanels) {
      tile.panel_count = std::min(kTilePanels, cache_.value_panels() - first);
      tile.sums = weighted_values(queries.begin) + first * kPanelColumns;
      for (int32_t panel = 0; panel < tile.panel_count; ++panel) {
        tile.panels[panel] = cache_.block(0) + cache_.values(pass_.op.layer, item_.kv_head, first + panel);
      }
      multiply_tile_(tile);
    }
  }

  const AttentionPass& pass_;
  const KvCache& cache_;
  const VectorKernels& vectors_;
  DType input_type_;
  TileFunction multiply_tile_;
  const AttentionItem& item_;
  const AttentionItem* next_item_;
  int32_t head_size_;
  int32_t value_width_;
  const int32_t* blocks_;

  alignas(kLineBytes) std::byte queries_[kItemQueries * kLargestHeadSize * sizeof(float)];
  alignas(kLineBytes) float weighted_values_[kItemQueries * kLargestHeadSize];
  alignas(kLineBytes) float scores_[kTileRows][kRunKeys];
  alignas(kLineBytes) std::byte weights_[kTileRows][kRunKeys * sizeof(float)];
  alignas(kLineBytes) float bias_[kRunKeys];
  SoftmaxState states_[kItemQueries];
};

}  // namespace

void attend(const AttentionPass& pass, const InstructionSet& instructions, Team::Member& member) {
  member.share(static_cast<int32_t>(pass.items.size()),
               [&](int32_t item) { ItemAttention(pass, instructions, item).run(); });
}

}  // namespace shardwise::kernels::cpu
