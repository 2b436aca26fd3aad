#include "coordinator/api/beam_rules.h"

#include <utility>

#include "coordinator/api/request_error.h"

namespace shardwise::coordinator {
namespace {

constexpr double kLargestPenalty = 1e9;

wire::EarlyStopping resolve_early_stopping(const Settings& settings) {
  const nlohmann::json* mode = settings.find("early_stopping");
  if (mode == nullptr || *mode == false) return wire::EarlyStopping::kFalse;
  return *mode == true ? wire::EarlyStopping::kTrue : wire::EarlyStopping::kNever;
}

void resolve_groups(const Settings& settings, wire::Decoding& decoding) {
  const int32_t groups = settings.integer("num_beam_groups", 1).value_or(1);
  const double penalty = settings.number("diversity_penalty", 0, kLargestPenalty).value_or(0);
  if (groups == 1) {
    if (penalty > 0 && settings.requested("diversity_penalty")) {
      refuse("diversity_penalty acts between groups of beams, so it needs num_beam_groups above 1");
    }
    return;
  }
  const std::string label = settings.label("num_beam_groups");
  if (decoding.num_beams % groups != 0) {
    refuse("{} is {}, and must divide {}, which is {}", label, groups, settings.label("num_beams"),
           decoding.num_beams);
  }
  if (decoding.do_sample) refuse("{} is {}, but groups do not sample: set do_sample to false", label, groups);
  if (penalty == 0) {
    refuse("{} is {}, so diversity_penalty must be above 0, or the groups would be identical", label, groups);
  }
  decoding.num_beam_groups = groups;
  decoding.diversity_penalty = static_cast<float>(penalty);
  const std::vector<int32_t> pad =
      settings.tokens(settings.find("pad_token_id") ? "pad_token_id" : "eos_token_id");
  if (!pad.empty()) decoding.pad_token = pad.front();
}

}  // namespace

void resolve_beams(const Settings& settings, const Limits& limits, wire::Decoding& decoding) {
  decoding.num_beams = settings.integer("num_beams", 1).value_or(1);
  if (std::cmp_greater(decoding.num_beams, limits.beams)) {
    refuse("{} is {}, over {}", settings.label("num_beams"), decoding.num_beams,
           describe_limit(limits, &Limits::beams));
  }
  if (decoding.num_beams == 1) {
    if (settings.requested("num_beam_groups") && settings.integer("num_beam_groups", 1) > 1) {
      refuse("num_beam_groups above 1 needs num_beams to be a multiple of it");
    }
    return;
  }
  if (const nlohmann::json* stop = settings.find("stop"); stop != nullptr && !stop->empty()) {
    refuse("{} cannot be used with beam search, and {} is {}", settings.label("stop"),
           settings.label("num_beams"), decoding.num_beams);
  }
  decoding.length_penalty =
      static_cast<float>(settings.number("length_penalty", -kLargestPenalty, kLargestPenalty).value_or(1));
  decoding.early_stopping = resolve_early_stopping(settings);
  resolve_groups(settings, decoding);
  decoding.renormalize_logits = settings.flag("renormalize_logits");
  if (decoding.renormalize_logits && decoding.num_beam_groups > 1) {
    refuse(
        "the model's {} sets renormalize_logits, which is not supported with groups of beams: remove it from "
        "the file to search without it",
        settings.defaults().file_name);
  }
}

}  // namespace shardwise::coordinator
