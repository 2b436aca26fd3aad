// The algorithm that cuts one pre-tokenised word into tokens.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "coordinator/text/vocabulary.h"

namespace shardwise::text {

class WordModel {
 public:
  virtual ~WordModel() = default;

  [[nodiscard]] virtual const Vocabulary& vocabulary() const = 0;
  // Appends to `ids`.
  virtual void encode(std::string_view word, std::vector<int32_t>& ids) const = 0;
};

}  // namespace shardwise::text
