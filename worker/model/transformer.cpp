#include "worker/model/transformer.h"

#include <utility>

namespace shardwise::worker {
namespace {

using namespace kernels;

// Writes the program of one stack, an encoder or a decoder.
class StackBuilder {
 public:
  StackBuilder(const ModelSpec& spec, const StackSpec& stack, const StackWeights& weights,
               const Sharding& sharding, DType activation_type, Workspace& workspace)
      : stack_(stack),
        weights_(weights),
        sharding_(sharding),
        workspace_(workspace),
        vocabulary_(sharding.part_of(spec.vocabulary_size)),
        query_width_(sharding.query_heads.size() * stack.attention.head_size),
        residual_(workspace.add(spec.hidden_size, DType::kF32)),
        branch_(workspace.add(spec.hidden_size, DType::kF32)),
        normed_(workspace.add(spec.hidden_size, activation_type)),
        projections_(workspace.add(query_width_ + 2 * sharding.kv_heads.size() * stack.attention.head_size,
                                   DType::kF32)),
        attended_(workspace.add(query_width_, activation_type)),
        inner_(workspace.add(sharding.part_of(stack.feed_forward.size).size(),
                             stack.feed_forward.may_overflow_f16 && activation_type == DType::kF16
                                 ? DType::kF32
                                 : activation_type)) {}

  // Each layer keeps its keys and values in the first layer of the sources' blocks, which are free until the
  // decoder's cross-attention keys and values go in.
  Program build_encoder(const StackWeights& decoder) {
    embed();
    for (int32_t layer = 0; layer < std::ssize(stack_.layers); ++layer) {
      attend_to_self(layer, 0, Attention::Keys::kSource);
      start_branch_from(attended_, weights_.layers[layer].attention.output);
      feed_forward(weights_.layers[layer]);
    }
    leave_stack();
    Buffer keys_and_values = projections_;
    keys_and_values.offset += query_width_ * sizeof(float);
    keys_and_values.width -= query_width_;
    for (int32_t layer = 0; layer < std::ssize(decoder.layers); ++layer) {
      project(normed_, *decoder.layers[layer].source_key_value, keys_and_values);
      add(RotateAndStore{.layer = layer, .projections = projections_});
    }
    return std::move(program_);
  }

  Program build_decoder() {
    add(CopyBlocks{});
    embed();
    for (int32_t layer = 0; layer < std::ssize(stack_.layers); ++layer) {
      const LayerWeights& weights = weights_.layers[layer];
      attend_to_self(layer, layer, Attention::Keys::kPast);
      if (weights.cross_attention) {
        start_branch_from(attended_, weights.attention.output);
        attend_to_source(layer, *weights.cross_attention);
      }
      // Nothing that a later token reads is computed after this, so only the rows that need logits go on.
      if (layer + 1 == std::ssize(stack_.layers)) keep_only_outputs();
      start_branch_from(attended_, weights.cross_attention.value_or(weights.attention).output);
      feed_forward(weights);
    }
    leave_stack();
    return std::move(program_);
  }

  [[nodiscard]] Program build_head(const Projection& head) const {
    return {TopCandidates{.input = normed_, .head = head.matrix, .bias = head.bias, .held = vocabulary_}};
  }

 private:
  void embed() {
    add(Embed{.table = weights_.embedding,
              .held = vocabulary_,
              .scale = stack_.embedding_scale,
              .output = residual_});
    if (weights_.position_table) {
      add(Embed{.index = Embed::Index::kPosition,
                .table = *weights_.position_table,
                .held = sharding_.part_of(std::get<PositionTable>(stack_.positions).size),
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

  void attend_to_self(int32_t layer, int32_t cache_layer, Attention::Keys keys) {
    const AttentionWeights& weights = weights_.layers[layer].attention;
    enter_block(weights.norm);
    project(normed_, weights.input, projections_);
    add(RotateAndStore{.layer = cache_layer,
                       .projections = projections_,
                       .query_norm = weights.query_norm,
                       .key_norm = weights.key_norm,
                       .angles = angles_});
    add(Attention{.keys = keys,
                  .layer = cache_layer,
                  .projections = projections_,
                  .scale = stack_.layers[layer].attention_scale,
                  .window = stack_.layers[layer].window.value_or(INT32_MAX),
                  .bias = weights_.distance_bias,
                  .output = attended_});
  }

  void attend_to_source(int32_t layer, const AttentionWeights& weights) {
    enter_block(weights.norm);
    project(normed_, weights.input, projections_);
    add(Attention{.keys = Attention::Keys::kSource,
                  .layer = layer,
                  .projections = projections_,
                  .scale = stack_.layers[layer].attention_scale,
                  .output = attended_});
  }

  void feed_forward(const LayerWeights& weights) {
    enter_block(weights.feed_forward_norm);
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

  // A norm that follows its block runs at the same place as one that leads the next block would.
  void enter_block(const std::optional<Norm>& norm) {
    add(AddNorm{.rows = rows_,
                .residual = residual_,
                .addend = addend_,
                .norm = stack_.norms_follow ? std::exchange(following_norm_, norm) : norm,
                .replaces_residual = stack_.norms_follow,
                .output = normed_});
  }

  void leave_stack() { enter_block(weights_.outer_norm); }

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
    if (sharding_.has_peers()) add(AllReduce{.rows = rows_, .buffer = buffer});
  }

  void add(const Op& op) { program_.push_back(op); }

  const StackSpec& stack_;
  const StackWeights& weights_;
  const Sharding& sharding_;
  Workspace& workspace_;
  Range vocabulary_;
  int32_t query_width_;

  Buffer residual_;     // [hidden]
  Buffer branch_;       // [hidden]
  Buffer normed_;       // [hidden]
  Buffer projections_;  // [this rank's query heads + 2 x its KV heads][head size]
  Buffer attended_;     // [this rank's query heads][head size]
  Buffer inner_;        // [this rank's part of the feed-forward size]
  std::optional<Buffer> angles_;
  std::optional<Buffer> addend_;  // Empty until the first branch.
  std::optional<Norm> following_norm_ = weights_.outer_norm;

  Rows rows_ = Rows::kTokens;
  Program program_;
};

}  // namespace

Programs build_transformer(const ModelSpec& spec, const Sharding& sharding, const Weights& weights,
                           DType activation_type, Workspace& workspace) {
  StackBuilder decoder(spec, spec.decoder, weights.decoder, sharding, activation_type, workspace);
  Programs programs{.decode = decoder.build_decoder(), .head = decoder.build_head(weights.head)};
  if (spec.encoder) {
    workspace.grow_to(spec.source_length());  // A source cannot be encoded in pieces.
    programs.encode =
        StackBuilder(spec, *spec.encoder, *weights.encoder, sharding, activation_type, workspace)
            .build_encoder(weights.decoder);
  }
  return programs;
}

}  // namespace shardwise::worker
