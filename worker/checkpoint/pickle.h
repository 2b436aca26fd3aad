// Reads Python's pickle format as plain data. Nothing is imported or called: a call is only a value that says
// what Python would have called.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/checkpoint/byte_reader.h"

namespace shardwise::worker {

// Values refer to one another, maybe in cycles, so no reader of them may recurse.
struct PickleValue {
  enum class Kind : uint8_t {
    kNone,
    kInteger,      // also True and False
    kOtherNumber,  // a float, or an integer past 64 bits
    kText,
    kSequence,      // a tuple or a list
    kDictionary,    // keys and values in turn; an OrderedDict too
    kGlobal,        // `text` is MODULE.NAME
    kCall,          // a global and the sequence of its arguments
    kPersistentId,  // one item
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  std::string_view text;
  std::vector<const PickleValue*> items;
};

// Owns the values that it reads. Their texts point into the file.
class Unpickler {
 public:
  // Returns a lasting copy of the name of a global that the pickle may use, or else nothing.
  using AllowList = std::function<std::string_view(std::string_view)>;

  explicit Unpickler(AllowList allow_list) : allow_list_(std::move(allow_list)) {}

  // Reads one pickle. Throws std::runtime_error if it is damaged, too large or names any other global.
  const PickleValue& load(ByteReader& reader);

 private:
  class Machine;

  AllowList allow_list_;
  std::deque<PickleValue> values_;
  size_t steps_ = 0;
};

}  // namespace shardwise::worker
