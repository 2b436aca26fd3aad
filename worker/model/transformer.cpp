#include "worker/model/transformer.h"

namespace shardwise::worker {
namespace {

using namespace kernels;

class TransformerBuilder {
 public:
  TransformerBuilder(const ModelSpec& spec, const Sharding& sharding, const Weights& weights,
                     DType activation_type, Workspace& workspace)
      : stack_(spec.decoder),
        sharding_(sharding),
        weights_(weights),
        workspace_(workspace),
        residual_(workspace.add(spec.hidden_size, DType::kF32)),
        branch_(workspace.add(spec.hidden_size, DType::kF32)),
        normed_(workspace.add(spec.hidden_size, activation_type)),
        projections_(workspace.add(
            (sharding.query_heads.size() + 2 * sharding.kv_heads.size()) * stack_.attention.head_size,
            DType::kF32)),
        attended_(workspace.add(sharding.query_heads.size() * stack_.attention.head_size, activation_type)),
        inner_(workspace.add(sharding.feed_forward.size(), activation_type)) {}

  Programs build() {
    embed();
    const auto layers = static_cast<int32_t>(stack_.layers.size());
    for (int32_t layer = 0; layer < layers; ++layer) {
      const LayerWeights& weights = weights_.layers[layer];
      attend(layer, weights);
      // Nothing that a later token reads is computed after this, so only the rows that need logits go on.
      if (layer + 1 == layers) keep_only_outputs();
      start_branch_from(attended_, weights.attention_output);
      feed_forward(weights);
    }
    add_branch_and_normalise(weights_.final_norm);
    return {.decode = std::move(program_),
            .head = {TopCandidates{.input = normed_, .head = weights_.head, .held = sharding_.vocabulary}}};
  }

 private:
  void embed() {
    add(CopyBlocks{});
    add(Embed{.table = weights_.embedding, .held = sharding_.vocabulary, .output = residual_});
    if (weights_.learned_positions) {
      add(Embed{.index = Embed::Index::kPosition,
                .table = *weights_.learned_positions,
                .held = sharding_.positions,
                .accumulate = true,
                .output = residual_});
    }
    sum_over_ranks(residual_);
    if (weights_.rotary_frequencies) {
      angles_ = workspace_.add(stack_.attention.head_size, DType::kF32);
      add(RotaryAngles{.frequencies = *weights_.rotary_frequencies,
                       .scale = std::get<RotaryPositions>(stack_.positions).scale,
                       .output = *angles_});
    }
  }

  void attend(int32_t layer, const LayerWeights& weights) {
    add_branch_and_normalise(weights.attention_norm);
    project(normed_, weights.query_key_value, projections_);
    add(RotateAndStore{.layer = layer,
                       .projections = projections_,
                       .query_norm = weights.query_norm,
                       .key_norm = weights.key_norm,
                       .angles = angles_});
    add(Attention{.layer = layer,
                  .projections = projections_,
                  .scale = stack_.layers[layer].attention_scale,
                  .window = stack_.layers[layer].window.value_or(INT32_MAX),
                  .output = attended_});
  }

  void feed_forward(const LayerWeights& weights) {
    add_branch_and_normalise(weights.feed_forward_norm);
    project(normed_, weights.up, inner_, stack_.feed_forward.activation);
    start_branch_from(inner_, weights.down);
  }

  void keep_only_outputs() {
    for (Buffer* buffer : {&residual_, &attended_}) {
      const Buffer gathered = workspace_.add(buffer->width, buffer->type);
      add(GatherOutputs{.input = *buffer, .output = gathered});
      *buffer = gathered;
    }
    rows_ = Rows::kOutputs;
  }

  // A branch joins the residual stream in the same op as the next norm.
  void start_branch_from(const Buffer& input, const Projection& projection) {
    project(input, projection, branch_);
    sum_over_ranks(branch_);
    addend_ = branch_;
  }

  void add_branch_and_normalise(const Norm& norm) {
    add(AddNorm{.rows = rows_, .residual = residual_, .addend = addend_, .norm = norm, .output = normed_});
  }

  void project(const Buffer& input, const Projection& projection, const Buffer& output,
               Activation activation = Activation::kNone) {
    add(Linear{.rows = rows_,
               .input = input,
               .matrix = projection.matrix,
               .bias = projection.bias,
               .activation = activation,
               .output = output});
  }

  void sum_over_ranks(const Buffer& buffer) {
    if (sharding_.has_peers) add(AllReduce{.rows = rows_, .buffer = buffer});
  }

  void add(const Op& op) { program_.push_back(op); }

  const StackSpec& stack_;
  const Sharding& sharding_;
  const Weights& weights_;
  Workspace& workspace_;

  Buffer residual_;     // [hidden]
  Buffer branch_;       // [hidden]
  Buffer normed_;       // [hidden]
  Buffer projections_;  // [this rank's query heads + 2 x its KV heads][head size]
  Buffer attended_;     // [this rank's query heads][head size]
  Buffer inner_;        // [this rank's part of the feed-forward size]
  std::optional<Buffer> angles_;
  std::optional<Buffer> addend_;  // Empty until the first branch.

  Rows rows_ = Rows::kTokens;
  Program program_;
};

}  // namespace

Programs build_transformer(const ModelSpec& spec, const Sharding& sharding, const Weights& weights,
                           DType activation_type, Shard& shard) {
  shard.attention = {.layers = static_cast<int32_t>(spec.decoder.layers.size()),
                     .head_size = spec.decoder.attention.head_size,
                     .groups = sharding.groups,
                     .cache_type = weights.precision};
  return TransformerBuilder(spec, sharding, weights, activation_type, shard.workspace).build();
}

}  // namespace shardwise::worker
