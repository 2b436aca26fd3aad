#include "worker/model/weights.h"

#include <algorithm>
#include <cstring>

#include "worker/model/positions.h"
#include "worker/model/weight_reader.h"

namespace shardwise::worker {
namespace {

using kernels::DType;
using kernels::Matrix;
using kernels::MatrixId;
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

DType settle_precision(std::optional<DType> requested, kernels::Shard& shard) {
  const auto is_computed = [&](const Matrix& matrix) {
    return std::ranges::any_of(shard.computed, [&](const auto& table) {
      return static_cast<const void*>(table.get()) == matrix.parts.front().data;
    });
  };
  DType stored = shard.matrices.front().parts.front().type;
  for (Matrix& matrix : shard.matrices) {
    matrix.type = matrix.parts.front().type;
    for (const MatrixView& part : matrix.parts) matrix.type = common_type(matrix.type, part.type);
    if (!is_computed(matrix)) stored = common_type(stored, matrix.type);
  }
  const DType precision = requested.value_or(stored);
  // Kernels widen exactly as they go, so fp32 arithmetic needs no wider copy of the weights.
  if (precision != DType::kF32) {
    for (Matrix& matrix : shard.matrices) matrix.type = precision;
  }
  return precision;
}

class WeightGatherer {
 public:
  WeightGatherer(const ModelSpec& spec, const Sharding& sharding, const TensorSource& tensors,
                 kernels::Shard& shard)
      : spec_(spec), sharding_(sharding), reader_(tensors, spec.optional_prefix), shard_(shard) {}

  Weights gather() {
    Weights weights{.decoder = gather_stack(spec_.decoder, /*is_encoder=*/false)};
    if (spec_.encoder) weights.encoder = gather_stack(*spec_.encoder, /*is_encoder=*/true);
    weights.head.matrix = token_table(spec_.head, spec_.head_is_tied);
    if (spec_.head_bias && reader_.has(*spec_.head_bias)) {
      weights.head.bias = shard_.add(reader_.row(*spec_.head_bias, divided(spec_.vocabulary_size)));
    }
    return weights;
  }

 private:
  struct Part {
    const LinearSpec& linear;
    Axis outputs;
  };

  [[nodiscard]] Axis divided(int32_t size) const { return {size, sharding_.part_of(size)}; }

  StackWeights gather_stack(const StackSpec& stack, bool is_encoder) {
    StackWeights weights{.embedding = token_table(stack.embedding, /*may_share=*/true)};
    if (const auto* table = std::get_if<PositionTable>(&stack.positions)) {
      weights.position_table = position_table(*table);
    } else if (const auto* rotary = std::get_if<RotaryPositions>(&stack.positions)) {
      weights.rotary_frequencies = shard_.add(rotary->frequencies);
    } else {
      weights.distance_bias = distance_bias(std::get<BucketedPositions>(stack.positions), is_encoder);
    }
    for (layer_ = 0; layer_ < std::ssize(stack.layers); ++layer_)
      weights.layers.push_back(gather_layer(stack));
    if (stack.outer_norm) {
      weights.outer_norm = norm(*stack.outer_norm, hidden_);
      for (float& scale : shard_.vectors[static_cast<size_t>(weights.outer_norm->scale)])
        scale *= stack.output_scale;
    }
    return weights;
  }

  // Tied tables that are saved more than once are held once. If the copies differ, transformers unties them.
  MatrixId token_table(const TableNames& names, bool may_share) {
    const auto saved =
        std::ranges::find_if(names, [&](const std::string& name) { return reader_.has(name + ".weight"); });
    const MatrixView view = reader_.matrix({saved != names.end() ? *saved : names.front()}, 0,
                                           divided(spec_.vocabulary_size), hidden_);
    for (const MatrixId id : token_tables_) {
      const MatrixView& held = shard_.matrices[static_cast<size_t>(id)].parts.front();
      if (may_share && (same_view(view, held) || same_contents(view, held))) return id;
    }
    return token_tables_.emplace_back(shard_.add(Matrix{{view}}));
  }

  MatrixId position_table(const PositionTable& table) {
    const kernels::Range held = sharding_.part_of(table.size);
    if (!table.sinusoidal || reader_.has(table.module + ".weight")) {
      const int32_t skipped = table.skipped_rows;
      const Axis rows{table.size + skipped, {held.begin + skipped, held.end + skipped}};
      return shard_.add(Matrix{{reader_.matrix({table.module}, 0, rows, hidden_)}});
    }
    const float* const values = shard_.computed.emplace_back(sinusoids(held, hidden_.size)).get();
    return shard_.add(Matrix{{{.data = reinterpret_cast<const std::byte*>(values),
                               .outputs = held.size(),
                               .inputs = hidden_.size,
                               .output_stride = hidden_.size * sizeof(float),
                               .input_stride = sizeof(float)}}});
  }

  kernels::DistanceBias distance_bias(const BucketedPositions& positions, bool is_encoder) {
    const Axis heads{spec_.decoder.attention.query_heads, sharding_.query_heads};
    const MatrixView stored =
        reader_.matrix({.module = positions.module, .transposed = true}, 0, heads, {positions.buckets});
    const int32_t reach = positions.longest_distance;
    std::vector<float> table;
    for (int32_t head = 0; head < stored.outputs; ++head) {
      for (int32_t distance = -reach; distance <= reach; ++distance) {
        const int32_t bucket = bucket_of(distance, positions, is_encoder);
        table.push_back(load_element(
            stored.type, stored.data + head * stored.output_stride + bucket * stored.input_stride));
      }
    }
    return {shard_.add(std::move(table)), reach};
  }

  LayerWeights gather_layer(const StackSpec& stack) {
    const AttentionSpec& self = stack.attention;
    const Axis queries{self.query_heads * self.head_size, sharding_.query_heads.scaled(self.head_size)};
    const Axis keys{self.kv_heads * self.head_size, sharding_.kv_heads.scaled(self.head_size)};
    LayerWeights layer{.attention =
                           attention(self, {{self.query, queries}, {self.key, keys}, {self.value, keys}})};
    if (const std::optional<AttentionSpec>& cross = stack.cross_attention) {
      layer.cross_attention = attention(*cross, {{cross->query, queries}});
      layer.source_key_value = project({{cross->key, keys}, {cross->value, keys}}, hidden_);
    }
    const FeedForwardSpec& feed_forward = stack.feed_forward;
    const Axis inner = divided(feed_forward.size);
    layer.feed_forward_norm = norm(feed_forward.norm, hidden_);
    layer.up = feed_forward.gate
                   ? project({{*feed_forward.gate, inner}, {feed_forward.up, inner}}, hidden_, /*gated=*/true)
                   : project({{feed_forward.up, inner}}, hidden_);
    layer.down = project_for_sum(feed_forward.down, inner);
    return layer;
  }

  // The first of the `inputs` gives the queries.
  AttentionWeights attention(const AttentionSpec& spec, std::initializer_list<Part> inputs) {
    const auto head_norm = [&](const std::optional<NormSpec>& head) {
      return head ? std::optional(norm(*head, {spec.head_size})) : std::nullopt;
    };
    return {.norm = norm(spec.norm, hidden_),
            .input = project(inputs, hidden_),
            .query_norm = head_norm(spec.query_norm),
            .key_norm = head_norm(spec.key_norm),
            .output = project_for_sum(spec.output, inputs.begin()->outputs)};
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
    linear.has_bias &= sharding_.adds_summed_biases();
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
  std::vector<MatrixId> token_tables_;
  int32_t layer_ = 0;
};

}  // namespace

Weights gather_weights(const ModelSpec& spec, const Sharding& sharding, const TensorSource& tensors,
                       std::optional<DType> precision, kernels::Shard& shard) {
  Weights weights = WeightGatherer(spec, sharding, tensors, shard).gather();
  weights.precision = settle_precision(precision, shard);
  return weights;
}

}  // namespace shardwise::worker
