// What changes from one step to the next: the rows to run, and the questions to ask of their logits.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace shardwise::kernels {

// Token slots in one block of the KV cache.
inline constexpr int32_t kBlockTokens = 16;

// Consecutive tokens of one sequence. They are rows [first_row, first_row + row_count) of the batch.
struct SequenceRows {
  int32_t first_row = 0;
  int32_t row_count = 0;
  int32_t first_position = 0;  // Every earlier position is in the cache, or is written by this batch.
  int32_t first_block = 0;     // Where the sequence's table starts in Batch::block_tables.
};

// Consecutive rows, of any number of sequences, that attend to the whole of one encoder input. Its keys and
// values lie in blocks of the same cache.
struct SourceRows {
  int32_t first_row = 0;
  int32_t row_count = 0;
  int32_t length = 0;
  int32_t first_block = 0;  // Where the source's table starts in Batch::block_tables.
};

// Copies the first `slots` tokens of a block, in every layer, before any row runs.
struct BlockCopy {
  int32_t source = 0;
  int32_t destination = 0;
  int32_t slots = 0;
};

// A ragged batch: prompt chunks and single decode tokens, side by side with no padding.
struct Batch {
  std::vector<int32_t> tokens;          // [rows]
  std::vector<SequenceRows> sequences;  // In row order, with no gaps.
  std::vector<SourceRows> sources;      // Likewise, in an encoder-decoder model; otherwise none.
  std::vector<int32_t> block_tables;    // Per sequence and source, the blocks of its positions from 0.
  std::vector<BlockCopy> block_copies;  // Applied in order.
  std::vector<int32_t> output_rows;     // The rows whose logits are needed, ascending.
};

// The score of a token that cannot be chosen.
inline constexpr float kBanned = -std::numeric_limits<float>::infinity();

// Changes one token's logit, in the order that transformers applies its processors.
struct LogitEdit {
  int32_t token = 0;
  float bias = 0;
  float penalty = 1;  // Divides a positive value and multiplies a negative one.
  float offset = 0;   // May be kBanned.

  [[nodiscard]] constexpr float apply(float logit) const {
    // An extreme penalty can overflow, and infinity plus a ban would be NaN.
    if (offset == kBanned) return kBanned;
    const float biased = logit + bias;
    return (biased < 0 ? biased * penalty : biased / penalty) + offset;
  }
};

// One question about one output row. A token's score is its edited logit divided by `temperature`.
struct Query {
  int32_t output = 0;           // Index into Batch::output_rows. Several queries may share an output.
  int32_t candidate_count = 0;  // How many of the best scores to return; any number from 0 up.
  int32_t first_edit = 0;       // A range of Questions::edits, with each token at most once.
  int32_t edit_count = 0;
  int32_t probe_token = -1;  // If not -1, this token's unedited logit is returned.
  float temperature = 1;
  bool wants_log_sum = false;  // Return the log-sum-exp of the scores, without noise.
  bool noisy = false;          // Add gumbel_noise(noise_key, token) to each score before ranking.
  uint64_t noise_key = 0;
};

struct Questions {
  std::vector<Query> queries;  // In ascending order of `output`.
  std::vector<LogitEdit> edits;
};

struct Candidate {
  int32_t token = 0;
  float score = 0;
  float logit = 0;  // Before edits, temperature and noise.
};

// The order of candidates: best score first, and the lower token on a tie, as argmax has it.
constexpr bool ranks_before(const Candidate& left, const Candidate& right) {
  return left.score > right.score || (left.score == right.score && left.token < right.token);
}

struct Answer {
  int32_t first_candidate = 0;
  int32_t candidate_count = 0;  // Fewer than asked for if fewer scores are above minus infinity.
  float log_sum = 0;
  float probe_logit = 0;
  bool finite = true;  // False if the row holds a NaN or an infinite logit; nothing else is then valid.
};

struct Answers {
  std::vector<Answer> answers;        // One per query.
  std::vector<Candidate> candidates;  // Each answer's are in ranks_before order.

  [[nodiscard]] std::span<const Candidate> candidates_of(const Answer& answer) const {
    return std::span(candidates).subspan(answer.first_candidate, answer.candidate_count);
  }
};

}  // namespace shardwise::kernels
