#include "tests/worker/checkpoint/model_folder.h"

#include <numeric>
#include <random>

#include "kernels/cpu/cpu_backend.h"
#include "worker/model/model.h"

namespace shardwise::worker {

nlohmann::json tiny_config() {
  return nlohmann::json::parse(R"({
    "model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": 20, "hidden_size": 8,
    "intermediate_size": 12, "num_hidden_layers": 1, "num_attention_heads": 4, "num_key_value_heads": 2,
    "head_dim": 2, "max_position_embeddings": 64, "rms_norm_eps": 1e-5, "hidden_act": "silu", "mlp_bias": false,
    "tie_word_embeddings": true, "rope_theta": 500.0,
    "rope_scaling": {"rope_type": "yarn", "factor": 2.0, "original_max_position_embeddings": 32}})");
}

StoredTensors tiny_tensors() {
  return {{"model.embed_tokens.weight", {{20, 8}, 1}},
          {"model.norm.weight", {{8}, 2}},
          {"model.layers.0.input_layernorm.weight", {{8}, 3}},
          {"model.layers.0.post_attention_layernorm.weight", {{8}, 4}},
          {"model.layers.0.self_attn.q_proj.weight", {{8, 8}, 5}},
          {"model.layers.0.self_attn.k_proj.weight", {{4, 8}, 6}},
          {"model.layers.0.self_attn.v_proj.weight", {{4, 8}, 7}},
          {"model.layers.0.self_attn.o_proj.weight", {{8, 8}, 8}},
          {"model.layers.0.mlp.gate_proj.weight", {{12, 8}, 9}},
          {"model.layers.0.mlp.up_proj.weight", {{12, 8}, 10}},
          {"model.layers.0.mlp.down_proj.weight", {{8, 12}, 11}}};
}

std::string safetensors_file(std::string_view header, std::string_view data) {
  const uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size).append(header).append(data);
}

std::string safetensors_file(const StoredTensors& tensors) {
  nlohmann::json header{{"__metadata__", {{"format", "pt"}}}};
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    const size_t begin = data.size();
    std::mt19937 random(tensor.seed);
    for (auto left =
             std::accumulate(tensor.shape.begin(), tensor.shape.end(), uint64_t{1}, std::multiplies());
         left > 0; --left) {
      const float value = std::uniform_real_distribution<float>(-1, 1)(random);
      data.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
    header[name] = {{"dtype", tensor.type}, {"shape", tensor.shape}, {"data_offsets", {begin, data.size()}}};
  }
  return safetensors_file(header.dump(), data);
}

Outcome load_and_run(const TemporaryFolder& folder, int32_t rank, int32_t ranks) {
  struct NoPeers final : kernels::Reducer {
    void all_reduce(std::span<float> /*values*/) override {}
  } reducer;
  const ModelSpec spec = read_model_spec(folder.path());
  const CheckpointTensors tensors(folder.path());
  const auto backend = kernels::cpu::make_backend(kernels::cpu::choose_instruction_set(), 1, reducer);
  const auto [shard, programs] =
      build_model(spec, tensors, rank, ranks, {.step_rows = 2, .activation_type = [&](kernels::DType type) {
                                                 return backend->activation_type(type);
                                               }});
  backend->load(shard, {.blocks = 1});

  const kernels::Batch batch{
      .tokens = {0, 1}, .sequences = {{.row_count = 2}}, .block_tables = {0}, .output_rows = {1}};
  const kernels::Questions questions{.queries = {{.candidate_count = 3, .probe_token = 0}}};
  kernels::Answers answers;
  backend->run(programs.decode, batch, questions, answers);
  backend->run(programs.head, batch, questions, answers);
  return {answers.answers.at(0).probe_logit, shard.matrices.size()};
}

}  // namespace shardwise::worker
