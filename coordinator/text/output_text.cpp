#include "coordinator/text/output_text.h"

#include <algorithm>
#include <utility>

namespace shardwise::text {

OutputText::OutputText(const Tokenizer& tokenizer, std::span<const int32_t> prompt,
                       std::shared_ptr<const StopStrings> stop_strings)
    : tokenizer_(&tokenizer),
      detokenizer_(
          tokenizer.decoding_rules(),
          std::ranges::any_of(prompt, [&](int32_t id) { return tokenizer.spelling(id).has_value(); })),
      stop_strings_(std::move(stop_strings)) {
  const SpaceRules spaces = tokenizer.decoding_rules().spaces;
  if (spaces.trims || spaces.cleans_up) cleaner_.emplace(spaces);
}

std::string OutputText::append(int32_t token) {
  const std::optional<std::string_view> spelling = tokenizer_->spelling(token);
  if (!spelling) return {};
  detokenizer_.append(*spelling, decoded());
  clean();
  return release();
}

std::string OutputText::finish() {
  if (stopped_) return {};
  detokenizer_.finish(decoded());
  clean();
  if (cleaner_) cleaner_->finish(held_);
  std::string text = release();
  text += std::exchange(held_, {});
  settled_ = provisional_ = {};
  return text;
}

void OutputText::clean() {
  if (!cleaner_) return;
  const size_t settled = uncleaned_.size() - detokenizer_.provisional_bytes();
  cleaner_->append(std::string_view(uncleaned_).substr(0, settled), held_);
  uncleaned_.erase(0, settled);
}

std::string OutputText::release() {
  size_t certain = held_.size() - (cleaner_ ? 0 : detokenizer_.provisional_bytes());
  if (stop_strings_) {
    const bool more_settled = certain > settled_.offset;
    std::optional<size_t> stop = stop_strings_->advance(settled_, std::string_view(held_).substr(0, certain));
    if (more_settled) provisional_ = settled_;
    // A stop string ends the output, and so makes provisional text final.
    if (!stop) stop = stop_strings_->advance(provisional_, held_);
    if (stop) {
      stopped_ = true;
      held_.resize(*stop);
      return std::exchange(held_, {});
    }
    certain -= stop_strings_->undecided_bytes(settled_);
    settled_.offset -= certain;
    provisional_.offset -= certain;
  }
  std::string text = held_.substr(0, certain);
  held_.erase(0, certain);
  return text;
}

}  // namespace shardwise::text
