#include "kernels/cpu/attention.h"

#include <algorithm>
#include <limits>

namespace shardwise::kernels::cpu {
namespace {

// Keys are taken in runs that start at multiples of this position, under a running softmax. A query therefore
// meets the same arithmetic whether it comes alone or in the middle of a prompt.
constexpr int32_t kRunKeys = 256;
constexpr int32_t kRunBlocks = kRunKeys / kBlockTokens;

// The blocks of the run of keys that starts at or after `position`, as far as the item sees them.
Range run_blocks(const AttentionItem& item, int32_t window, int32_t position) {
  const Range keys = item.visible_to({0, item.queries.size()}, window);
  const int32_t first = std::max(keys.begin, position);
  const int32_t end = std::min(keys.end, round_up(first + 1, kRunKeys));
  return first < end ? Range{first / kBlockTokens, divide_up(end, kBlockTokens)} : Range{};
}

// Fetches the next run of keys and values a little at a time, between the steps of the present one. The
// pieces are too small and too scattered for the hardware's prefetcher.
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(const AttentionPass& pass, const AttentionItem& item, Range blocks, int32_t steps)
      : first_block_(pass.cache.block(0) + pass.cache.keys(pass.op.layer, item.kv_head)),
        block_bytes_(pass.cache.block_bytes()),
        head_bytes_(pass.cache.head_bytes()),
        block_(pass.batch.block_tables.data() + item.sequence.first_block + blocks.begin),
        end_(block_ + blocks.size()),
        step_bytes_(round_up(divide_up(blocks.size() * head_bytes_, steps), kLineBytes)) {}

  void step() {
    for (size_t left = step_bytes_; left > 0 && block_ != end_;) {
      const size_t bytes = std::min(left, head_bytes_ - offset_);
      const std::byte* const start = first_block_ + *block_ * block_bytes_ + offset_;
      for (size_t line = 0; line < bytes; line += kLineBytes) __builtin_prefetch(start + line, 0, 2);
      left -= bytes;
      offset_ = offset_ + bytes == head_bytes_ ? 0 : offset_ + bytes;
      if (offset_ == 0) ++block_;
    }
  }

 private:
  const std::byte* first_block_ = nullptr;
  size_t block_bytes_ = 0;
  size_t head_bytes_ = 0;
  const int32_t* block_ = nullptr;
  const int32_t* end_ = nullptr;
  size_t step_bytes_ = 0;
  size_t offset_ = 0;
};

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
      look_beyond(first, tiles);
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

  void look_beyond(int32_t run_start, int32_t tiles) {
    const int32_t window = pass_.op.window;
    // One for each call of a tile, and for each softmax.
    const int32_t steps = tiles * (divide_up(run_blocks(item_, window, run_start).size(), kTilePanels) + 1) +
                          item_.queries.size();
    const Range own = run_blocks(item_, window, run_start + kRunKeys);
    const AttentionItem* const next = own.size() > 0 ? &item_ : next_item_;
    lookahead_ = next != nullptr
                     ? Lookahead(pass_, *next, own.size() > 0 ? own : run_blocks(*next, window, 0), steps)
                     : Lookahead();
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
      lookahead_.step();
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

  void score(Range queries, Range blocks) {
    Tile tile{.rows = queries.size(),
              .lines = cache_.key_lines(),
              .input = queries_ + queries.begin * query_bytes(),
              .input_stride = query_bytes(),
              .sums_stride = kRunKeys};
    const size_t keys = cache_.keys(pass_.op.layer, item_.kv_head);
    for (int32_t first = blocks.begin; first < blocks.end; first += kTilePanels) {
      tile.panel_count = std::min(kTilePanels, blocks.end - first);
      tile.sums = scores_[0] + (first - blocks.begin) * kBlockTokens;
      for (int32_t panel = 0; panel < tile.panel_count; ++panel) {
        tile.panels[panel] = cache_.block(blocks_[first + panel]) + keys;
      }
      lookahead_.step();
      multiply_tile_(tile);
    }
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
    for (int32_t first = 0; first < cache_.value_panels(); first += kTilePanels) {
      tile.panel_count = std::min(kTilePanels, cache_.value_panels() - first);
      tile.sums = weighted_values(queries.begin) + first * kPanelColumns;
      for (int32_t panel = 0; panel < tile.panel_count; ++panel) {
        tile.panels[panel] = cache_.block(0) + cache_.values(pass_.op.layer, item_.kv_head, first + panel);
      }
      lookahead_.step();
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
  Lookahead lookahead_;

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
