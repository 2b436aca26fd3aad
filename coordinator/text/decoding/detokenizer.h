// Turns the spellings of tokens into text, one token at a time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "coordinator/text/decoding/space_cleaner.h"

namespace shardwise::text {

// In the order in which they apply.
struct DecodingRules {
  enum class Bytes { kNone, kByteLevel, kByteFallback };

  std::string separator;  // between tokens
  std::string marker;     // if not empty, it becomes `marker_text`
  std::string marker_text;
  bool first_token_drops_markers = false;
  Bytes bytes = Bytes::kNone;
  std::string stripped_prefix;  // a character that is dropped if it begins the text
  SpaceRules spaces;            // left to a SpaceCleaner
};

class Detokenizer {
 public:
  // `continues` says that tokens came before, so that the rules for the start of a text do not apply.
  Detokenizer(const DecodingRules& rules, bool continues);

  // Appends valid UTF-8 to `text`, which must still end in the provisional bytes of earlier calls.
  void append(std::string_view spelling, std::string& text);
  void finish(std::string& text);

  // How much of the end of the text may yet be replaced. One bad byte in a run of byte-fallback tokens turns
  // the whole run into U+FFFD, so the run's text is provisional until the run ends.
  [[nodiscard]] size_t provisional_bytes() const { return run_.text_bytes; }

 private:
  struct ByteRun {
    size_t tokens = 0;
    size_t text_bytes = 0;
    bool spoiled = false;
  };

  [[nodiscard]] std::string replace_markers(std::string_view spelling) const;
  void append_byte_level(uint8_t byte, std::string& text);
  void append_to_run(uint8_t byte, std::string& text);
  void spoil_run(std::string& text);
  void end_run(std::string& text);
  // Returns the bytes written.
  size_t write(std::string_view characters, std::string& text);

  const DecodingRules* rules_;
  bool before_first_token_;
  bool before_first_character_;
  std::string partial_character_;
  ByteRun run_;
};

}  // namespace shardwise::text
