#include "worker/engine/logit_edits.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace shardwise::worker {
namespace {

using kernels::LogitEdit;

using kernels::kBanned;
constexpr double kLargestFloat = std::numeric_limits<float>::max();

// It drops any bias and penalty: if they overflowed to infinity, the ban would make a NaN.
constexpr LogitEdit ban_of(int32_t token) { return {.token = token, .offset = kBanned}; }

std::vector<int32_t> sorted_set(std::vector<int32_t> tokens) {
  std::sort(tokens.begin(), tokens.end());
  tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
  return tokens;
}

bool penalises_repeats(const wire::Decoding& decoding) {
  return decoding.repetition_penalty != 1 || decoding.frequency_penalty != 0 ||
         decoding.presence_penalty != 0;
}

}  // namespace

EditRules::EditRules(const wire::Job& their_job)
    : job(their_job),
      end_tokens(sorted_set(job.decoding.end_tokens)),
      bad_words(job.decoding.bad_words),
      prompt_ngrams(job.prompt, job.decoding.no_repeat_ngram_size) {
  const wire::Decoding& decoding = job.decoding;
  std::unordered_map<int32_t, LogitEdit> edits;
  for (const auto [token, bias] : decoding.logit_bias) edits[token] = {.token = token, .bias = bias};
  if (decoding.repetition_penalty != 1) {
    for (const int32_t token : job.prompt) {
      edits.try_emplace(token, LogitEdit{.token = token}).first->second.penalty = decoding.repetition_penalty;
    }
  }
  for (const std::vector<int32_t>& word : decoding.bad_words) {
    // transformers does not let a bad word ban an end token outright.
    if (word.size() == 1 && !is_end_token(word[0])) edits[word[0]] = ban_of(word[0]);
  }
  for (const int32_t token : decoding.suppress_tokens) edits[token] = ban_of(token);
  for (const auto& [token, edit] : edits) standing.push_back(edit);
}

bool EditRules::is_end_token(int32_t token) const {
  return std::binary_search(end_tokens.begin(), end_tokens.end(), token);
}

void EditWriter::start(std::span<const LogitEdit> edits) {
  edits_.assign(edits.begin(), edits.end());
  for (uint32_t slot = 0; slot < edits_.size(); ++slot) slots_[edits_[slot].token] = slot;
}

bool EditWriter::has_edit(int32_t token) const {
  return slots_[token] < edits_.size() && edits_[slots_[token]].token == token;
}

LogitEdit& EditWriter::edit_of(int32_t token) {
  if (!has_edit(token)) {
    slots_[token] = static_cast<uint32_t>(edits_.size());
    edits_.push_back({.token = token});
  }
  return edits_[slots_[token]];
}

LogitEdit EditWriter::find(int32_t token) const {
  return has_edit(token) ? edits_[slots_[token]] : LogitEdit{.token = token};
}

void EditWriter::ban(std::span<const int32_t> tokens) {
  for (const int32_t token : tokens) edit_of(token) = ban_of(token);
}

void SequenceEdits::record_token(std::span<const int32_t> history) {
  ngrams_.record_token(history);
  if (!penalises_repeats(rules_->job.decoding)) return;
  auto entry = std::ranges::find(counts_, history.back(), &TokenCount::token);
  if (entry == counts_.end()) entry = counts_.insert(entry, {.token = history.back()});
  ++entry->count;
}

std::span<const LogitEdit> SequenceEdits::write(std::span<const int32_t> history, EditWriter& writer) {
  const wire::Decoding& decoding = rules_->job.decoding;
  writer.start(rules_->standing);
  for (const auto [token, count] : counts_) {
    LogitEdit& edit = writer.edit_of(token);
    if (edit.offset == kBanned) continue;
    edit.penalty = decoding.repetition_penalty;
    const double cost = static_cast<double>(decoding.frequency_penalty) * count + decoding.presence_penalty;
    edit.offset = static_cast<float>(std::clamp(-cost, -kLargestFloat, kLargestFloat));
  }

  bans_.clear();
  ngrams_.find_bans(history, bans_);
  rules_->bad_words.find_bans(history, bans_);
  writer.ban(bans_);
  if (std::ssize(history) - std::ssize(rules_->job.prompt) < decoding.min_new_tokens) {
    writer.ban(rules_->end_tokens);
  }
  if (suppresses_beginning(history)) writer.ban(decoding.begin_suppress_tokens);
  return writer.edits();
}

std::optional<std::vector<int32_t>> SequenceEdits::forced_tokens(std::span<const int32_t> history) const {
  const wire::Decoding& decoding = rules_->job.decoding;
  const bool is_last = std::ssize(history) - std::ssize(rules_->job.prompt) == decoding.max_new_tokens - 1;
  std::vector<int32_t> forced;
  if (is_last && !decoding.forced_end_tokens.empty()) {
    forced = sorted_set(decoding.forced_end_tokens);
  } else if (history.size() == 1 && decoding.forced_bos_token) {
    forced = {*decoding.forced_bos_token};
  } else {
    return std::nullopt;
  }

  // Suppression is the only rule that transformers applies after forcing.
  const auto suppress = [&forced](const std::vector<int32_t>& tokens) {
    const std::vector<int32_t> suppressed = sorted_set(tokens);
    std::erase_if(forced, [&](int32_t token) { return std::ranges::binary_search(suppressed, token); });
  };
  suppress(decoding.suppress_tokens);
  if (suppresses_beginning(history)) suppress(decoding.begin_suppress_tokens);
  return forced;
}

// The beginning is the first token that is not a forced BOS.
bool SequenceEdits::suppresses_beginning(std::span<const int32_t> history) const {
  const size_t prompt_length = rules_->job.prompt.size();
  const bool forces_bos = prompt_length == 1 && rules_->job.decoding.forced_bos_token.has_value();
  return history.size() == prompt_length + (forces_bos ? 1 : 0);
}

}  // namespace shardwise::worker
