#include <gmock/gmock.h>

#include <random>

#include "tests/worker/checkpoint/model_folder.h"
#include "worker/model/inspect.h"

namespace shardwise::worker {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

class CheckpointTest : public testing::Test {
 protected:
  CheckpointTest() {
    folder_.write("config.json", tiny_config().dump());
    save(tiny_tensors());
    sound_ = load_and_run(folder_);
  }

  void save(const StoredTensors& tensors) { folder_.write("model.safetensors", safetensors_file(tensors)); }

  void patch_config(std::string_view patch) {
    json config = tiny_config();
    config.merge_patch(json::parse(patch));
    folder_.write("config.json", config.dump());
  }

  std::string failure(int32_t rank = 0, int32_t ranks = 1) {
    try {
      load_and_run(folder_, rank, ranks);
      return "";
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  }

  TemporaryFolder folder_;
  Outcome sound_;
};

TEST_F(CheckpointTest, ABadConfigNamesItsField) {
  for (const auto& [patch, cause] : std::vector<std::pair<const char*, const char*>>{
           {R"({"model_type": "mamba", "architectures": ["MambaForCausalLM"]})",
            "'mamba' (MambaForCausalLM)"},
           {R"({"model_type": null})", "'model_type' is missing"},
           {R"({"hidden_size": "8"})", "'hidden_size' must be a number"},
           {R"({"num_hidden_layers": 1e12})", "'num_hidden_layers' must be a whole number"},
           {R"({"num_key_value_heads": 3})", "'num_key_value_heads' must divide"},
           {R"({"head_dim": 7})", "'head_dim' gives heads of size 7"},
           {R"({"hidden_act": "mish"})", "'mish'"},
           {R"({"rope_scaling": {"rope_type": "longrope"}})", "'longrope'"},
           {R"({"partial_rotary_factor": 0.5})", "'partial_rotary_factor'"},
           {R"({"quantization_config": {"quant_method": "gptq"}})", "'gptq'"},
           {R"({"vocab_size": 21})",
            "'model.embed_tokens.weight' has shape [20, 8], but config.json implies [21, 8]"},
           {R"({"num_hidden_layers": 2})", "'layers.1.input_layernorm.weight' is missing"},
           {R"({"tie_word_embeddings": false})", "'lm_head.weight' is missing"}}) {
    patch_config(patch);
    EXPECT_THAT(failure(), HasSubstr(cause)) << patch;
  }
}

TEST_F(CheckpointTest, AConfigSavedOnWindowsIsTheSameModel) {
  const uint64_t fingerprint = inspect_model(folder_.path()).fingerprint;
  std::string text = "\xEF\xBB\xBF\r\n";
  for (const char character : tiny_config().dump(2))
    text += character == '\n' ? "\r\n" : std::string(1, character);
  folder_.write("config.json", text + "\r\n\r\n");
  EXPECT_EQ(load_and_run(folder_).first_logit, sound_.first_logit);
  EXPECT_EQ(inspect_model(folder_.path()).fingerprint, fingerprint);
  patch_config(R"({"rope_theta": 501.0})");
  EXPECT_NE(inspect_model(folder_.path()).fingerprint, fingerprint);
}

TEST_F(CheckpointTest, ScaledPositionsLengthenTheContext) {
  patch_config(R"({"max_position_embeddings": 32})");
  EXPECT_EQ(inspect_model(folder_.path()).context_length, 64);
}

TEST_F(CheckpointTest, ABadWeightFileNamesItsFault) {
  const std::string file = safetensors_file(tiny_tensors());
  const auto entry = [](std::string_view fields) {
    return safetensors_file(R"({"a": {"dtype": "F32", )" + std::string(fields) + "}}", "12345678");
  };
  for (const auto& [contents, cause] : std::vector<std::pair<std::string, const char*>>{
           {"", "is empty"},
           {file.substr(0, 100), "is cut short"},
           {file.substr(0, file.size() - 1), "is cut short"},
           {file + "x", "leave a gap"},
           {"<!DOCTYPE html><html></html>", "is not a safetensors file"},
           {"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"},
           {entry(R"("shape": [3], "data_offsets": [0, 8])"), "'shape' does not agree"},
           {entry(R"("shape": [9223372036854775809, 2], "data_offsets": [0, 8])"), "'shape' does not agree"},
           {entry(R"("shape": [2], "data_offsets": [8, 0])"), "'data_offsets' must be"},
           {entry(R"("shape": )" + std::string(200000, '[') + std::string(200000, ']')),
            "'data_offsets' is missing"}}) {
    folder_.write("model.safetensors", contents);
    EXPECT_THAT(failure(), AllOf(HasSubstr("model.safetensors"), HasSubstr(cause)));
  }
}

TEST_F(CheckpointTest, IntegerTensorsAreRefusedOnlyWhenNeeded) {
  StoredTensors tensors = tiny_tensors();
  tensors["position_ids"] = {.shape = {}, .type = "I32"};
  tensors["nothing"] = {.shape = {0, 4}};
  save(tensors);
  EXPECT_EQ(load_and_run(folder_).first_logit, sound_.first_logit);
  tensors["model.norm.weight"].type = "I32";
  save(tensors);
  EXPECT_THAT(failure(), HasSubstr("'model.norm.weight' is of type I32"));
}

TEST_F(CheckpointTest, TiedWeightsAreHeldOnceUnlessTheyDiffer) {
  StoredTensors tensors = tiny_tensors();
  tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"];
  save(tensors);
  EXPECT_EQ(load_and_run(folder_).matrices, sound_.matrices);

  StoredTensors head_only = tensors;
  head_only.erase("model.embed_tokens.weight");
  save(head_only);
  EXPECT_EQ(load_and_run(folder_).first_logit, sound_.first_logit);

  tensors["lm_head.weight"].seed = 99;
  save(tensors);
  EXPECT_EQ(load_and_run(folder_).matrices, sound_.matrices + 1);
  EXPECT_NE(load_and_run(folder_).first_logit, sound_.first_logit);
}

TEST_F(CheckpointTest, ShardsAreReadAsTheIndexSays) {
  std::filesystem::remove(folder_.path() / "model.safetensors");
  EXPECT_THAT(failure(), HasSubstr("has no model.safetensors"));

  StoredTensors first = tiny_tensors();
  json index{{"weight_map", {{"lm_head.weight", "a.safetensors"}}}};
  for (const auto& tensor : first) index["weight_map"][tensor.first] = "a.safetensors";
  index["weight_map"]["model.norm.weight"] = "b.safetensors";
  const StoredTensors second{{"model.norm.weight", first["model.norm.weight"]}};
  first["model.norm.weight"].seed = 99;  // A stale copy.
  folder_.write("model.safetensors.index.json", index.dump());
  folder_.write("a.safetensors", safetensors_file(first));
  EXPECT_THAT(failure(), HasSubstr("b.safetensors"));
  folder_.write("b.safetensors", safetensors_file(second));
  EXPECT_EQ(load_and_run(folder_).first_logit, sound_.first_logit);

  index["weight_map"]["model.norm.weight"] = "../b.safetensors";
  folder_.write("model.safetensors.index.json", index.dump());
  EXPECT_THAT(failure(), HasSubstr("must name a file in the same folder"));
}

// Replaces one value, at any depth, with an awkward one.
std::string with_odd_value(const json& document, std::mt19937& random) {
  static const json kOddValues = json::parse(
      R"([null, true, -1, 0, 1, 2, 3, 16, 0.5, 1e-300, 1e300, 2147483647, 4294967296, 18446744073709551615, "",
          "F16", "BF16", "linear", "llama3", "mistral", "qwen2", "qwen3", "gpt2", [], [[1]], {}])");
  const json leaves = document.flatten();
  json::json_pointer place(std::next(leaves.begin(), static_cast<int>(random() % leaves.size())).key());
  if (random() % 6 == 0) place = place.parent_pointer();
  json changed = document;
  changed[place] = kOddValues[random() % kOddValues.size()];
  return changed.dump();
}

std::string with_odd_bytes(std::string bytes, size_t within, std::mt19937& random) {
  if (random() % 4 == 0) return bytes.substr(0, random() % bytes.size());
  for (auto flips = 1 + random() % 3; flips > 0; --flips)
    bytes[random() % within] ^= static_cast<char>(1 << random() % 8);
  return bytes;
}

TEST_F(CheckpointTest, MutatedCheckpointsRunOrFailByName) {
  const std::string config = tiny_config().dump();
  const std::string file = safetensors_file(tiny_tensors());
  const size_t data_start = file.find("}}", file.find("model.norm.weight")) + 2;
  const json header = json::parse(file.substr(8, data_start - 8));
  std::mt19937 random(11);
  int failures = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const int kind = trial % 4;
    folder_.write("config.json", kind == 0   ? with_odd_value(tiny_config(), random)
                                 : kind == 1 ? with_odd_bytes(config, config.size(), random)
                                             : config);
    folder_.write("model.safetensors",
                  kind == 2   ? safetensors_file(with_odd_value(header, random), file.substr(data_start))
                  : kind == 3 ? with_odd_bytes(file, trial % 8 == 3 ? data_start : file.size(), random)
                              : file);
    const std::string message = failure(trial % 3, trial % 3 + 1);
    if (message.empty()) continue;
    ++failures;
    ASSERT_THAT(message, testing::AnyOf(HasSubstr(folder_.path().string()), HasSubstr("ranks")))
        << "trial " << trial;
  }
  EXPECT_THAT(failures, AllOf(testing::Gt(1000), testing::Lt(1900)));
}

}  // namespace
}  // namespace shardwise::worker
