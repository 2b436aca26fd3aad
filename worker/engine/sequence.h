// One line of tokens that is being extended: a sample, or a beam.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "worker/engine/block_table.h"
#include "worker/engine/logit_edits.h"

namespace shardwise::worker {

// A copy is a fork. Preemption takes away the table and nothing else.
struct Sequence {
  explicit Sequence(const EditRules& rules) : tokens(rules.job.prompt), edits(rules) {}

  [[nodiscard]] int32_t length() const { return static_cast<int32_t>(tokens.size()); }
  // The rows to run before its next token can be chosen.
  [[nodiscard]] int32_t pending_rows() const { return table ? length() - table->filled() : 0; }

  void append(int32_t token) {
    tokens.push_back(token);
    edits.record_token(tokens);
  }

  std::vector<int32_t> tokens;  // The prompt, then the output.
  SequenceEdits edits;
  std::optional<BlockTable> table;
};

// A sequence of the next step: one of this step's, and a token more.
struct Extension {
  int32_t parent = 0;
  int32_t token = 0;
};

}  // namespace shardwise::worker
