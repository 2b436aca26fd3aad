// Turns a job's biases, penalties, bans and forced tokens into sparse edits of one row of logits.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "comm/wire/job.h"
#include "kernels/batch.h"
#include "worker/engine/bad_words.h"
#include "worker/engine/ngram_index.h"

namespace shardwise::worker {

// What the outputs of one job share, worked out once. The job must outlive it.
struct EditRules {
  explicit EditRules(const wire::Job& their_job);

  [[nodiscard]] bool is_end_token(int32_t token) const;
  [[nodiscard]] bool ends_output(int32_t token) const {
    return !job.decoding.ignore_end_tokens && is_end_token(token);
  }

  const wire::Job& job;
  std::vector<int32_t> end_tokens;           // Sorted.
  std::vector<kernels::LogitEdit> standing;  // The same at every step, with each token once.
  BadWords bad_words;
  PromptNgrams prompt_ngrams;
};

// Builds the edits of one row after another, merging those of the same token without hashing.
class EditWriter {
 public:
  explicit EditWriter(int32_t vocabulary_size) : slots_(vocabulary_size) {}

  void start(std::span<const kernels::LogitEdit> edits);
  kernels::LogitEdit& edit_of(int32_t token);
  // An edit that changes nothing, if the token has none.
  [[nodiscard]] kernels::LogitEdit find(int32_t token) const;
  void ban(std::span<const int32_t> tokens);
  [[nodiscard]] std::span<const kernels::LogitEdit> edits() const { return edits_; }

 private:
  [[nodiscard]] bool has_edit(int32_t token) const;

  std::vector<kernels::LogitEdit> edits_;
  std::vector<uint32_t> slots_;  // [token] Never cleared: a slot counts only if its edit names the token.
};

// What one sequence's edits depend on. `history` is always its prompt and the tokens that it has generated.
class SequenceEdits {
 public:
  explicit SequenceEdits(const EditRules& rules) : rules_(&rules), ngrams_(rules.prompt_ngrams) {}

  // Call it once for each token that is appended to `history`.
  void record_token(std::span<const int32_t> history);

  // The edits for the next token. They last until the writer's next use.
  std::span<const kernels::LogitEdit> write(std::span<const int32_t> history, EditWriter& writer);
  // If the next token is forced, those that it may be, in ascending order. They replace the row of logits.
  [[nodiscard]] std::optional<std::vector<int32_t>> forced_tokens(std::span<const int32_t> history) const;

 private:
  struct TokenCount {
    int32_t token = 0;
    int32_t count = 0;
  };

  [[nodiscard]] bool suppresses_beginning(std::span<const int32_t> history) const;

  const EditRules* rules_;
  NgramIndex ngrams_;
  std::vector<TokenCount> counts_;  // Of generated tokens, kept only if a penalty needs them.
  std::vector<int32_t> bans_;       // Scratch.
};

}  // namespace shardwise::worker
