// What every backend works out from a batch and its questions before running ops over them.
#pragma once

#include <span>
#include <vector>

#include "kernels/batch.h"
#include "kernels/shard.h"

namespace shardwise::kernels {

// A row's token, and where it sits in its sequence.
struct RowPlace {
  int32_t token = 0;
  int32_t position = 0;
  int32_t block = -1;  // Stays -1 in a row that only pads the batch.
  bool ends_sequence = false;
};

void find_places(const Batch& batch, std::vector<RowPlace>& places);

// A unit of attention: some of a sequence's queries, counted [token][head], that share one KV head. The
// arguments of its functions count from the item's first query.
struct AttentionItem {
  SequenceRows sequence;
  int32_t source_length = 0;  // If not 0, the rows attend to a source, and the table is the source's.
  int32_t kv_head = 0;
  Range heads;
  Range queries;

  [[nodiscard]] constexpr int32_t token_of(int32_t query) const {
    return (queries.begin + query) / heads.size();
  }
  [[nodiscard]] constexpr int32_t row_of(int32_t query) const { return sequence.first_row + token_of(query); }
  [[nodiscard]] constexpr int32_t head_of(int32_t query) const {
    return heads.begin + (queries.begin + query) % heads.size();
  }

  [[nodiscard]] constexpr int32_t position_of(int32_t query) const {
    return sequence.first_position + token_of(query);
  }

  // The positions that at least one of `some` sees.
  [[nodiscard]] constexpr Range visible_to(Range some, int32_t window) const {
    if (source_length > 0) return {0, source_length};
    const int32_t earliest = position_of(some.begin) + 1 - window;
    return {earliest > 0 ? earliest : 0, position_of(some.end - 1) + 1};
  }
};

// The items are the same for every layer of a step.
void add_attention_items(const SequenceRows& sequence, const AttentionShape& shape, int32_t most_queries,
                         std::vector<AttentionItem>& items);
void add_attention_items(const SourceRows& source, const AttentionShape& shape, int32_t most_queries,
                         std::vector<AttentionItem>& items);

// Gives each query room for as many candidates as it asks for and the rank holds.
void make_room_for_answers(const Questions& questions, int32_t held_tokens, Answers& answers);

// Consecutive queries, and the outputs from the first one's to the last one's.
struct HeadChunk {
  Range queries;
  Range outputs;
};

// The next chunk from `first_query` on, of at most `most_outputs`. It bounds the memory of the logits.
HeadChunk head_chunk(const Questions& questions, int32_t first_query, int32_t most_outputs);

}  // namespace shardwise::kernels
