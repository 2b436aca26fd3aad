#include "kernels/step_layout.h"

#include <algorithm>

namespace shardwise::kernels {

void find_places(const Batch& batch, std::vector<RowPlace>& places) {
  places.clear();
  for (const SequenceRows& sequence : batch.sequences) {
    for (int32_t row = 0; row < sequence.row_count; ++row) {
      const int32_t position = sequence.first_position + row;
      places.push_back({.token = batch.tokens[sequence.first_row + row],
                        .position = position,
                        .block = batch.block_tables[sequence.first_block + position / kBlockTokens],
                        .ends_sequence = row + 1 == sequence.row_count});
    }
  }
}

void add_attention_items(const SequenceRows& sequence, const AttentionShape& shape, int32_t most_queries,
                         std::vector<AttentionItem>& items) {
  for (int32_t kv_head = 0; kv_head < shape.kv_heads(); ++kv_head) {
    const Range heads = shape.groups[kv_head];
    const int32_t queries = sequence.row_count * heads.size();
    for (int32_t first = 0; first < queries; first += most_queries) {
      items.push_back({sequence, 0, kv_head, heads, {first, std::min(first + most_queries, queries)}});
    }
  }
}

void add_attention_items(const SourceRows& source, const AttentionShape& shape, int32_t most_queries,
                         std::vector<AttentionItem>& items) {
  const size_t first = items.size();
  add_attention_items(SequenceRows{source.first_row, source.row_count, 0, source.first_block}, shape,
                      most_queries, items);
  for (AttentionItem& item : std::span(items).subspan(first)) item.source_length = source.length;
}

void make_room_for_answers(const Questions& questions, int32_t held_tokens, Answers& answers) {
  answers.answers.clear();
  int32_t candidates = 0;
  for (const Query& query : questions.queries) {
    answers.answers.push_back({candidates, std::min(query.candidate_count, held_tokens)});
    candidates += answers.answers.back().candidate_count;
  }
  answers.candidates.resize(candidates);
}

HeadChunk head_chunk(const Questions& questions, int32_t first_query, int32_t most_outputs) {
  const std::vector<Query>& queries = questions.queries;
  const int32_t first_output = queries[first_query].output;
  const auto end = std::ranges::lower_bound(queries, first_output + most_outputs, {}, &Query::output);
  return {.queries = {first_query, static_cast<int32_t>(end - queries.begin())},
          .outputs = {first_output, std::prev(end)->output + 1}};
}

}  // namespace shardwise::kernels
