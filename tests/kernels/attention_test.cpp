#include <cmath>
#include <numeric>

#include "tests/kernels/op_fixture.h"

namespace shardwise::kernels {
namespace {

// Groups of unequal size, as a rank has when its query heads cut through one.
const std::vector<Range> kGroups{{0, 5}, {5, 6}};
constexpr int32_t kQueryHeads = 6;
constexpr int32_t kHeads = kQueryHeads + 2 * 2;

struct Sequence {
  Table projections;  // [tokens][kHeads * head size]
  std::vector<int32_t> blocks;
  Table outputs;
};

struct Chunk {
  Sequence* sequence;
  int32_t tokens;
};

// The three ops of attention in the second of two layers, with what is needed to predict their result.
struct Layer {
  int32_t head_size;
  std::optional<int32_t> window;
  Vector frequencies;
  Vector norm_scale;  // Empty without head norms.
  Buffer projections;
  Buffer output;
  Program program;

  [[nodiscard]] Vector head(const Sequence& sequence, int32_t token, int32_t index) const {
    const auto first = sequence.projections[token].begin() + static_cast<std::ptrdiff_t>(index) * head_size;
    return {first, first + head_size};
  }

  [[nodiscard]] Vector rotated_head(const Sequence& sequence, int32_t token, int32_t index) const {
    Vector values = head(sequence, token, index);
    if (!norm_scale.empty()) values = reference::normalise(values, NormKind::kRms, 0.1F, norm_scale);
    return reference::rotate(values, token, frequencies, 1.125);
  }

  [[nodiscard]] Table expected(const Sequence& sequence) const {
    Table rows(sequence.outputs.size());
    for (int32_t kv_head = 0; kv_head < 2; ++kv_head) {
      Table keys, values;
      for (int32_t token = 0; token < std::ssize(rows); ++token) {
        keys.push_back(rotated_head(sequence, token, kQueryHeads + kv_head));
        values.push_back(head(sequence, token, kQueryHeads + 2 + kv_head));
        if (window && std::ssize(keys) > *window) {
          keys.erase(keys.begin());
          values.erase(values.begin());
        }
        for (int32_t query = kGroups[kv_head].begin; query < kGroups[kv_head].end; ++query) {
          const Vector part =
              reference::attend(rotated_head(sequence, token, query), keys, values, 1 / std::sqrt(head_size));
          rows[token].insert(rows[token].end(), part.begin(), part.end());
        }
      }
    }
    return rows;
  }
};

class AttentionTest : public OpTest {
 protected:
  void prepare(int32_t head_size, std::optional<int32_t> window, bool head_norms) {
    shard_.attention = {.layers = 2, .head_size = head_size, .groups = kGroups, .cache_type = precision()};
    layer_ = {head_size,
              window,
              random_vector(head_size / 2),
              head_norms ? random_vector(head_size) : Vector(),
              add_buffer(kHeads * head_size),
              add_buffer(kQueryHeads * head_size, activation_type())};
    const Buffer angles = add_buffer(head_size);
    const auto norm =
        head_norms ? std::optional(Norm{NormKind::kRms, 0.1F, add_vector(layer_.norm_scale)}) : std::nullopt;
    layer_.program = {
        CopyBlocks{},
        RotaryAngles{.frequencies = add_vector(layer_.frequencies), .scale = 1.125F, .output = angles},
        RotateAndStore{.layer = 1,
                       .projections = layer_.projections,
                       .query_norm = norm,
                       .key_norm = norm,
                       .angles = angles},
        Attention{.layer = 1,
                  .projections = layer_.projections,
                  .scale = 1 / std::sqrt(static_cast<float>(head_size)),
                  .window = window.value_or(INT32_MAX),
                  .output = layer_.output}};
    load();
    free_blocks_.resize(kBlocks);
    std::iota(free_blocks_.begin(), free_blocks_.end(), 0);
    std::ranges::shuffle(free_blocks_, random_);
  }

  Sequence make_sequence(int32_t tokens) {
    const auto first = free_blocks_.end() - divide_up(tokens, kBlockTokens);
    Sequence sequence{random_table(tokens, kHeads * layer_.head_size), {first, free_blocks_.end()}};
    free_blocks_.erase(first, free_blocks_.end());
    return sequence;
  }

  // Runs the next tokens of each sequence as one batch.
  void step(const std::vector<Chunk>& chunks, const std::vector<BlockCopy>& copies = {}) {
    Batch batch{.block_copies = copies};
    Table rows;
    for (const auto& [sequence, tokens] : chunks) {
      const auto done = static_cast<int32_t>(sequence->outputs.size());
      batch.sequences.push_back(
          {static_cast<int32_t>(rows.size()), tokens, done, static_cast<int32_t>(batch.block_tables.size())});
      batch.block_tables.insert(batch.block_tables.end(), sequence->blocks.begin(), sequence->blocks.end());
      rows.insert(rows.end(), sequence->projections.begin() + done,
                  sequence->projections.begin() + done + tokens);
    }
    batch.tokens.resize(rows.size());
    write(layer_.projections, rows);
    run(layer_.program, batch);
    const Table outputs = read(layer_.output, static_cast<int32_t>(rows.size()));
    auto next = outputs.begin();
    for (const auto& [sequence, tokens] : chunks) {
      sequence->outputs.insert(sequence->outputs.end(), next, next + tokens);
      next += tokens;
    }
  }

  testing::AssertionResult is_right(const Sequence& sequence) {
    return near(sequence.outputs, layer_.expected(sequence), 2 * tolerance(precision()));
  }

  Layer layer_;
  std::vector<int32_t> free_blocks_;
};

INSTANTIATE_TEST_SUITE_P(Backends, AttentionTest, testing::ValuesIn(backend_cases()),
                         testing::PrintToStringParamName());

TEST_P(AttentionTest, MatchesTheReferenceOverRaggedSteps) {
  struct Variant {
    int32_t head_size;
    std::optional<int32_t> window;
    bool head_norms;
  };
  for (const auto& [head_size, window, head_norms] : std::vector<Variant>{{6, {}, false},
                                                                          {64, {}, true},
                                                                          {24, 1, false},
                                                                          {80, 37, true},
                                                                          {128, 70, false},
                                                                          {256, 20, false}}) {
    prepare(head_size, window, head_norms);
    Sequence long_one = make_sequence(300);
    Sequence short_one = make_sequence(19);
    step({{&long_one, 131}, {&short_one, 1}});
    step({{&short_one, 16}, {&long_one, 168}});
    step({{&long_one, 1}, {&short_one, 2}});
    EXPECT_TRUE(is_right(long_one)) << "head size " << head_size;
    EXPECT_TRUE(is_right(short_one)) << "head size " << head_size;
  }
}

TEST_P(AttentionTest, GivesATokenTheSameResultHoweverItsPromptIsCut) {
  for (const std::optional<int32_t> window : {std::optional<int32_t>(), std::optional(270)}) {
    prepare(32, window, false);
    Sequence whole = make_sequence(560);
    Sequence pieces = make_sequence(560);
    pieces.projections = whole.projections;
    step({{&whole, 560}});
    while (std::ssize(pieces.outputs) < 560) {
      const int32_t tokens = random_() % 2 == 0 ? 1 : 1 + static_cast<int32_t>(random_() % 20);
      step({{&pieces, std::min(tokens, 560 - static_cast<int32_t>(pieces.outputs.size()))}});
    }
    EXPECT_TRUE(near(pieces.outputs, whole.outputs, batching_tolerance(precision())));
  }
}

TEST_P(AttentionTest, IgnoresWhatABlocksLastOwnerLeft) {
  prepare(16, {}, false);
  Sequence poisoned = make_sequence(32);
  Sequence next{poisoned.projections, poisoned.blocks};
  for (Vector& row : poisoned.projections) std::ranges::fill(row, NAN);
  step({{&poisoned, 32}});
  ASSERT_TRUE(std::isnan(poisoned.outputs[0][0]));
  for (const int32_t tokens : {1, 2, 13, 1, 1}) step({{&next, tokens}});
  EXPECT_TRUE(is_right(next));
}

TEST_P(AttentionTest, ForksThroughACopiedBlock) {
  prepare(16, {}, false);
  Sequence parent = make_sequence(30);
  Sequence child = make_sequence(30);
  step({{&parent, 21}});
  std::copy_n(parent.projections.begin(), 21, child.projections.begin());
  child.outputs = parent.outputs;
  child.blocks[0] = parent.blocks[0];
  step({{&parent, 9}, {&child, 9}},
       {{.source = parent.blocks[1], .destination = child.blocks[1], .slots = 5}});
  EXPECT_TRUE(is_right(parent));
  EXPECT_TRUE(is_right(child));
}

// A backend may record such steps and replay them, padded to a few sizes.
TEST_P(AttentionTest, DecodesSequencesThatGrowJoinAndLeave) {
  prepare(64, {}, false);
  std::vector<Sequence> sequences;
  for (const int32_t prompt : {150, 1, 29, 60}) {
    step({{&sequences.emplace_back(make_sequence(prompt + 12)), prompt}});
  }
  for (const int32_t running : {1, 1, 1, 3, 4, 3, 4, 4, 2, 1, 3, 4}) {
    std::ranges::shuffle(sequences, random_);
    std::vector<Chunk> chunks;
    for (int32_t index = 0; index < running; ++index) chunks.push_back({&sequences[index], 1});
    step(chunks);
  }
  for (const Sequence& sequence : sequences) EXPECT_TRUE(is_right(sequence));
}

TEST_P(AttentionTest, ForksBetweenDecodeSteps) {
  prepare(16, {}, false);
  Sequence parent = make_sequence(16);
  for (int32_t shared = 1; shared < 8; ++shared) {
    step({{&parent, 1}});
    // The second copy reads what the first wrote.
    Sequence child = make_sequence(16);
    const int32_t relay = make_sequence(1).blocks[0];
    std::copy_n(parent.projections.begin(), shared, child.projections.begin());
    child.outputs = parent.outputs;
    step({{&child, 1}}, {{parent.blocks[0], relay, shared}, {relay, child.blocks[0], shared}});
    EXPECT_TRUE(is_right(child)) << shared << " shared tokens";
  }
  EXPECT_TRUE(is_right(parent));
}

TEST_P(AttentionTest, DecodesOnWhenTheBlockTablesOutgrowTheirRoom) {
  prepare(16, {}, false);
  Sequence sequence = make_sequence(16);
  for (const size_t entries : {1, 20'000, 200'000, 1}) {
    sequence.blocks.resize(entries);
    for (int32_t repeat = 0; repeat < 3; ++repeat) step({{&sequence, 1}});
  }
  EXPECT_TRUE(is_right(sequence));
}

}  // namespace
}  // namespace shardwise::kernels
