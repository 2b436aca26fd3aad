#include "coordinator/api/request_fields.h"

namespace shardwise::coordinator {

std::span<const RequestField> request_fields() {
  using enum FieldKind;
  static constexpr RequestField kFields[] = {
      {"max_new_tokens", kInteger, "Most tokens to generate", true},
      {"min_new_tokens", kInteger, "Tokens to generate before an end token is allowed", true},
      {"max_length", kInteger, "Most tokens in the prompt and the output together", true},
      {"min_length", kInteger, "Length of prompt and output before an end token is allowed", true},
      {"do_sample", kBoolean, "Sample tokens instead of taking the likeliest", true},
      {"temperature", kNumber, "Divides the logits when sampling; 0 is greedy", true},
      {"top_k", kInteger, "Sample among this many likeliest tokens; 0 keeps all", true},
      {"top_p", kNumber, "Sample among the likeliest tokens that hold this much probability", true},
      {"min_p", kNumber, "Drop tokens less likely than this share of the likeliest", true},
      {"repetition_penalty", kNumber, "Above 1, discourages tokens of the prompt and the output so far",
       true},
      {"no_repeat_ngram_size", kInteger, "Never repeat a run of this many tokens", true},
      {"bad_words_ids", kTokenLists, "Token sequences that are never generated", true},
      {"eos_token_id", kTokens, "Tokens that end an output", true},
      {"num_return_sequences", kInteger, "Outputs to sample, or best beams to return", true},
      {"num_beams", kInteger, "Beams to search; 1 is no beam search", true},
      {"length_penalty", kNumber, "A beam's score is divided by its length to this power", true},
      {"early_stopping", kBooleanOrNever, "End the search once num_beams have finished", true},
      {"num_beam_groups", kInteger, "Groups of a diverse beam search", true},
      {"diversity_penalty", kNumber,
       "Taken from a token's score for each beam of an earlier group that chose it", true},
      {"stream", kBoolean, "Send each output in pieces as it is generated"},
      {"seed", kInteger, "Makes sampling repeatable"},
      {"stop", kStrings, "Text that ends an output, and is left out of it"},
      {"truncate", kBooleanOrCount, "Keep the start of a long input: what fits, or this many tokens"},
      {"adapter", kString, "Name of a LoRA adapter; not supported yet"},
      {"timeout", kNumber, "Seconds after which the request fails, waiting included"},
      {"ignore_eos", kBoolean, "Go on after an end token"},
      {"logit_bias", kTokenBiases, "Numbers to add to the logits of given token ids"},
      {"frequency_penalty", kNumber, "Taken from a token's logit for each time it has been generated"},
      {"presence_penalty", kNumber, "Taken from a token's logit once it has been generated"},
      {"logprobs", kBoolean, "Report the log-probability of each generated token"},
      {"prompt_logprobs", kBoolean, "Report the log-probability of each prompt token after the first"},
      {"top_logprobs", kInteger, "Report this many likeliest tokens beside each log-probability"},
  };
  return kFields;
}

}  // namespace shardwise::coordinator
