#include "tests/fuzz/targets.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "coordinator/text/encoding/character_map.h"
#include "coordinator/text/output_text.h"
#include "coordinator/text/unicode.h"
#include "tests/coordinator/text/sentencepiece_files.h"
#include "tests/coordinator/text/tokenizer_files.h"
#include "tests/support/temporary_folder.h"
#include "tests/worker/checkpoint/torch_files.h"
#include "worker/checkpoint/safetensors.h"
#include "worker/checkpoint/torch_file.h"

namespace shardwise::fuzz {
namespace {

using namespace text;

constexpr std::string_view kText = ">>fr<< a  aé bb <s> </s><|end|> e\u0301\r\n😀's aaaaaaaa .";

void expect(bool condition, const char* what) {
  if (!condition) throw std::logic_error(what);
}

// Every weight must lie inside the file.
void check_tensors(const worker::Tensors& tensors, std::string_view file) {
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.type || std::ranges::count(tensor.shape, 0) > 0) continue;
    long double elements = 1;
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis)
      elements += static_cast<long double>(tensor.shape[axis] - 1) * tensor.strides[axis];
    const auto start = reinterpret_cast<const char*>(tensor.data) - file.data();
    expect(start >= 0 && start + elements * size_of(*tensor.type) <= file.size(), "a tensor leaves its file");
  }
}

void run_torch_file(std::string_view file) { check_tensors(worker::read_torch_file(file, "file"), file); }

void run_safetensors(std::string_view file) { check_tensors(worker::read_safetensors(file, "file"), file); }

std::string safetensors_seed() {
  const std::string header =
      R"({"__metadata__": {}, "a": {"dtype": "F16", "shape": [2, 2], "data_offsets": [0, 8]},
      "b": {"dtype": "I32", "shape": [], "data_offsets": [8, 12]}})";
  return four_bytes(header.size()) + four_bytes(0) + header + std::string(12, 'x');
}

void use_tokenizer(const TemporaryFolder& folder) {
  const Tokenizer tokenizer(folder.path());
  OutputText output(tokenizer, {}, std::make_shared<StopStrings>(std::vector<std::string>{"a . b"}));
  std::vector<int32_t> ids = tokenizer.encode(kText);
  for (int32_t id = -1; id < 12; ++id) ids.push_back(id);
  for (const int32_t id : ids) expect(output.stopped() || is_utf8(output.append(id)), "a piece is not UTF-8");
  expect(is_utf8(output.finish()), "the last piece is not UTF-8");
}

void run_tokenizer_json(std::string_view file) {
  static const TemporaryFolder folder;
  folder.write("tokenizer_config.json", R"({"clean_up_tokenization_spaces": true})");
  folder.write("tokenizer.json", file);
  use_tokenizer(folder);
}

// The first byte chooses the class that reads the rest.
void run_sentencepiece(std::string_view bytes) {
  static const TemporaryFolder folder;
  constexpr std::array<std::pair<const char*, const char*>, 4> kClasses = {{{"t5", "spiece.model"},
                                                                            {"pegasus", "spiece.model"},
                                                                            {"marian", "source.spm"},
                                                                            {"llama", "tokenizer.model"}}};
  if (bytes.empty()) throw std::runtime_error("no class");
  const auto [name, file] = kClasses[static_cast<uint8_t>(bytes[0]) % kClasses.size()];
  folder.write("tokenizer_config.json",
               R"({"extra_ids": 2, "offset": 4, "tokenizer_class": ")" + std::string(name) + "\"}");
  folder.write("vocab.json", R"({"</s>": 0, "<unk>": 1, "a": 2, "▁a": 3, "▁": 4, ">>fr<<": 5})");
  folder.write(file, bytes.substr(1));
  use_tokenizer(folder);
}

std::vector<std::string> sentencepiece_seeds() {
  const std::string unigram = SentencePieceFile().bytes();
  return {'\0' + unigram, '\1' + unigram, '\2' + unigram,
          '\3' + SentencePieceFile{.algorithm = SentencePieceModel::Algorithm::kBpe}.bytes()};
}

void run_character_map(std::string_view table) {
  for (const auto matching : {CharacterMap::Matching::kByGrapheme, CharacterMap::Matching::kLongest})
    expect(is_utf8(CharacterMap(table, matching).apply(kText, 1000)), "the rewritten text is not UTF-8");
}

}  // namespace

bool Target::accepts(std::string_view bytes) const {
  try {
    run(bytes);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

const std::vector<Target>& targets() {
  using worker::saved_by_torch;
  static const std::vector<Target> all = {
      {"pickle", {saved_by_torch("older.bin")}, run_torch_file},
      {"zip", {saved_by_torch("zip.bin"), saved_by_torch("protocol4.bin")}, run_torch_file},
      {"safetensors", {safetensors_seed()}, run_safetensors},
      {"tokenizer_json", {llama2_style().json(), qwen_style().json(), t5_style().json()}, run_tokenizer_json},
      {"sentencepiece", sentencepiece_seeds(), run_sentencepiece},
      {"character_map", {character_map_table({{"\r", " "}, {"e\u0301", "é"}})}, run_character_map}};
  return all;
}

}  // namespace shardwise::fuzz
