#include "worker/engine/bundle.h"

#include <algorithm>
#include <utility>

#include "worker/engine/request.h"

namespace shardwise::worker {
namespace {

// Makes a dropped beam a fork of another, in the memory that it has, and without touching their prompt.
void overwrite(Sequence& dropped, const Sequence& parent, int32_t prompt_length) {
  std::copy(parent.tokens.begin() + prompt_length, parent.tokens.end(),
            dropped.tokens.begin() + prompt_length);
  dropped.edits = parent.edits;
  dropped.table = parent.table;
}

}  // namespace

int32_t Bundle::generated() const { return length() - request->prompt_length(); }

void Bundle::start() {
  if (sequences.empty()) sequences.emplace_back(*request->rules);
}

// The last token's row gives the next token, and a row that owes a log-probability must run as well.
int32_t Bundle::skip_cached_rows(Sequence& sequence) const {
  BlockTable& table = *sequence.table;
  const int32_t filled = table.filled();
  table.reuse_cached(sequence.tokens, request->is_scoring_prompt() ? request->scored_rows : length() - 1);
  return table.filled() - filled;
}

void Bundle::share_replayed_blocks() {
  if (!has_table() || sequences.back().table || first().pending_rows() > 0) return;
  const std::vector<int32_t>& tokens = first().tokens;
  for (Sequence& beam : std::span(sequences).subspan(1)) {
    const auto common = std::mismatch(tokens.begin(), tokens.end() - 1, beam.tokens.begin()).first;
    beam.table = first().table;
    beam.table->keep_blocks(static_cast<int32_t>(common - tokens.begin()) / kernels::kBlockTokens);
  }
}

void Bundle::drop_tables() {
  for (Sequence& sequence : sequences) sequence.table.reset();
  if (request->search) request->search->forget_rows();
}

void Bundle::append(int32_t token) {
  first().append(token);
  unreported.tokens.push_back(token);
  if (request->rules->ends_output(token)) {
    finish_reason = wire::FinishReason::kStop;
  } else if (length() == request->final_length) {
    finish_reason = wire::FinishReason::kLength;
  }
}

// A parent's first child takes its place. Any other takes that of a parent with no child, or a new one.
void Bundle::branch(std::span<const Extension> extensions) {
  enum class Use : uint8_t { kDropped, kParent, kTaken };
  std::vector<Use> uses(sequences.size(), Use::kDropped);
  for (const Extension& extension : extensions) uses[extension.parent] = Use::kParent;

  std::vector<size_t> places;
  places.reserve(extensions.size());
  sequences.reserve(sequences.size() + extensions.size());
  auto dropped = uses.begin();
  for (const Extension& extension : extensions) {
    const Sequence& parent = sequences[extension.parent];
    if (std::exchange(uses[extension.parent], Use::kTaken) == Use::kParent) {
      places.push_back(extension.parent);
      continue;
    }
    dropped = std::find(dropped, uses.end(), Use::kDropped);
    if (dropped == uses.end()) {
      places.push_back(sequences.size());
      sequences.push_back(parent);
    } else {
      places.push_back(dropped++ - uses.begin());
      overwrite(sequences[places.back()], parent, request->prompt_length());
    }
  }

  std::vector<Sequence> children;
  children.reserve(2 * extensions.size());  // Spares the next call's reserve().
  for (size_t child = 0; child < extensions.size(); ++child) {
    children.push_back(std::move(sequences[places[child]]));
    children.back().append(extensions[child].token);
  }
  sequences = std::move(children);
}

void Bundle::finish() {
  state = State::kFinished;
  unreported.finish_reason = finish_reason;
  sequences = std::vector<Sequence>();
}

}  // namespace shardwise::worker
