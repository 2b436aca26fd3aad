#include "worker/model/weights.h"

#include <algorithm>
#include <cstring>

#include "worker/model/weight_reader.h"

namespace shardwise::worker {
namespace {

using kernels::DType;
using kernels::Matrix;
using kernels::MatrixView;

bool same_view(const MatrixView& left, const MatrixView& right) {
  return left.data == right.data && left.output_stride == right.output_stride;
}

// For two matrices of one shape.
bool same_contents(const MatrixView& left, const MatrixView& right) {
  if (left.type != right.type) return false;
  const size_t element = size_of(left.type);
  const int32_t run = left.input_stride == element && right.input_stride == element ? left.inputs : 1;
  for (int32_t output = 0; output < left.outputs; ++output) {
    for (int32_t input = 0; input < left.inputs; input += run) {
      const auto start = [&](const MatrixView& view) {
        return view.data + output * view.output_stride + input * view.input_stride;
      };
      if (std::memcmp(start(left), start(right), run * element) != 0) return false;
    }
  }
  return true;
}

// fp32 holds any mixture exactly.
DType common_type(DType left, DType right) { return left == right ? left : DType::kF32; }

DType settle_precision(std::optional<DType> requested, std::vector<Matrix>& matrices) {
  DType stored = matrices.front().parts.front().type;
  for (Matrix& matrix : matrices) {
    matrix.type = matrix.parts.front().type;
    for (const MatrixView& part : matrix.parts) matrix.type = common_type(matrix.type, part.type);
    stored = common_type(stored, matrix.type);
  }
  const DType precision = requested.value_or(stored);
  // Kernels widen exactly as they go, so fp32 arithmetic needs no wider copy of the weights.
  if (precision != DType::kF32) {
    for (Matrix& matrix : matrices) matrix.type = precision;
  }
  return precision;
}

class WeightGatherer {
 public:
  WeightGatherer(const ModelSpec& spec, const Sharding& sharding, const Checkpoint& checkpoint,
                 kernels::Shard& shard)
      : spec_(spec), sharding_(sharding), reader_(checkpoint, spec.optional_prefix), shard_(shard) {}

  Weights gather() {
    Weights weights;
    gather_embedding_and_head(weights);
    if (const auto* learned = std::get_if<LearnedPositions>(&spec_.decoder.positions)) {
      const Axis positions{spec_.context_length, sharding_.positions};
      weights.learned_positions =
          shard_.add(Matrix{{reader_.matrix({learned->module}, 0, positions, hidden_)}});
    } else {
      weights.rotary_frequencies = shard_.add(std::get<RotaryPositions>(spec_.decoder.positions).frequencies);
    }
    for (layer_ = 0; layer_ < std::ssize(spec_.decoder.layers); ++layer_)
      weights.layers.push_back(gather_layer());
    weights.final_norm = norm(spec_.decoder.final_norm, hidden_);
    return weights;
  }

 private:
  struct Part {
    const LinearSpec& linear;
    Axis outputs;
  };

  // A tied pair may be saved under either name, or under both; if both differ, transformers unties them.
  void gather_embedding_and_head(Weights& weights) {
    const auto table = [&](const std::string& module, const std::string& twin) {
      const bool use_twin = spec_.head_is_tied && !reader_.has_weight(module) && reader_.has_weight(twin);
      return reader_.matrix({use_twin ? twin : module}, 0, {spec_.vocabulary_size, sharding_.vocabulary},
                            hidden_);
    };
    const MatrixView embedding = table(spec_.embedding, spec_.head);
    const MatrixView head = table(spec_.head, spec_.embedding);
    const bool shared = same_view(head, embedding) || (spec_.head_is_tied && same_contents(head, embedding));
    weights.embedding = shard_.add(Matrix{{embedding}});
    weights.head = shared ? weights.embedding : shard_.add(Matrix{{head}});
  }

  LayerWeights gather_layer() {
    const AttentionSpec& attention = spec_.decoder.attention;
    const FeedForwardSpec& feed_forward = spec_.decoder.feed_forward;
    const int32_t head_size = attention.head_size;
    const Axis queries{attention.query_heads * head_size, sharding_.query_heads.scaled(head_size)};
    const Axis keys{attention.kv_heads * head_size, sharding_.kv_heads.scaled(head_size)};
    const Axis inner{feed_forward.size, sharding_.feed_forward};
    const auto head_norm = [&](const std::optional<NormSpec>& spec) {
      return spec ? std::optional(norm(*spec, {head_size})) : std::nullopt;
    };
    return {.attention_norm = norm(attention.norm, hidden_),
            .query_key_value = project(
                {{attention.query, queries}, {attention.key, keys}, {attention.value, keys}}, hidden_),
            .query_norm = head_norm(attention.query_norm),
            .key_norm = head_norm(attention.key_norm),
            .attention_output = project_for_sum(attention.output, queries),
            .feed_forward_norm = norm(feed_forward.norm, hidden_),
            .up = feed_forward.gate ? project({{*feed_forward.gate, inner}, {feed_forward.up, inner}},
                                              hidden_, /*gated=*/true)
                                    : project({{feed_forward.up, inner}}, hidden_),
            .down = project_for_sum(feed_forward.down, inner)};
  }

  // The parts have a bias each, or none has.
  Projection project(std::initializer_list<Part> parts, Axis inputs, bool gated = false) {
    Matrix matrix{.gated = gated};
    std::vector<float> bias;
    for (const auto& [linear, outputs] : parts) {
      matrix.parts.push_back(reader_.matrix(linear, layer_, outputs, inputs));
      if (linear.has_bias) std::ranges::copy(reader_.bias(linear, layer_, outputs), std::back_inserter(bias));
    }
    Projection projection{.matrix = shard_.add(std::move(matrix))};
    if (!bias.empty()) projection.bias = shard_.add(std::move(bias));
    return projection;
  }

  Projection project_for_sum(LinearSpec linear, Axis inputs) {
    linear.has_bias &= sharding_.adds_summed_biases;
    return project({{linear, hidden_}}, inputs);
  }

  kernels::Norm norm(const NormSpec& spec, Axis axis) {
    kernels::Norm norm{spec.kind, spec.epsilon,
                       shard_.add(reader_.vector(spec.module, layer_, "weight", axis))};
    if (spec.kind == kernels::NormKind::kLayer) {
      norm.shift = shard_.add(reader_.vector(spec.module, layer_, "bias", axis));
    }
    return norm;
  }

  const ModelSpec& spec_;
  const Sharding& sharding_;
  WeightReader reader_;
  kernels::Shard& shard_;
  Axis hidden_{spec_.hidden_size};
  int32_t layer_ = 0;
};

}  // namespace

Weights gather_weights(const ModelSpec& spec, const Sharding& sharding, const Checkpoint& checkpoint,
                       std::optional<DType> precision, kernels::Shard& shard) {
  Weights weights = WeightGatherer(spec, sharding, checkpoint, shard).gather();
  weights.precision = settle_precision(precision, shard.matrices);
  shard.release_sources = [&checkpoint] { checkpoint.release_pages(); };
  shard.release_sources();
  return weights;
}

}  // namespace shardwise::worker
