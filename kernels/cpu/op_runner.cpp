#include "kernels/cpu/op_runner.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace shardwise::kernels::cpu {
namespace {

// For ops so light that claiming one row at a time would cost as much as the row.
template <typename Body>
void share_rows(Team::Member& member, int32_t rows, const Body& body) {
  const int32_t parts = std::min(rows, member.team_size() * 4);
  member.share(parts, [&](int32_t index) {
    const Range part = Range{0, rows}.part(index, parts);
    for (int32_t row = part.begin; row < part.end; ++row) body(row);
  });
}

}  // namespace

int32_t OpRunner::count(Rows rows) const {
  return static_cast<int32_t>((rows == Rows::kTokens ? step.batch.tokens : step.batch.output_rows).size());
}

RowsView OpRunner::view(const Buffer& buffer) const { return RowsView::of(buffer, shard.workspace.data()); }

const PackedMatrix& OpRunner::matrix(MatrixId id) const { return shard.matrices[static_cast<size_t>(id)]; }

const float* OpRunner::vector(std::optional<VectorId> id) const {
  return id ? shard.vectors[static_cast<size_t>(*id)].data() : nullptr;
}

void OpRunner::normalise(const std::optional<Norm>& norm, NormRow row) const {
  if (norm) {
    row.kind = norm->kind;
    row.epsilon = norm->epsilon;
    row.scale = vector(norm->scale);
    row.shift = vector(norm->shift);
  }
  instructions.vectors->normalise(row);
}

void OpRunner::operator()(const Embed& op) const {
  share_rows(member, count(Rows::kTokens), [&](int32_t row) {
    float* const output = view(op.output).floats(row);
    if (!op.accumulate) std::fill_n(output, op.output.width, 0.0F);
    const int32_t index =
        op.index == Embed::Index::kToken ? step.places[row].token : step.places[row].position;
    if (op.held.contains(index)) matrix(op.table).add_weights_of(index - op.held.begin, op.scale, output);
  });
}

void OpRunner::operator()(const AddNorm& op) const {
  share_rows(member, count(op.rows), [&](int32_t row) {
    normalise(op.norm, {.values = view(op.residual).floats(row),
                        .addend = op.addend ? view(*op.addend).floats(row) : nullptr,
                        .width = op.residual.width,
                        .replaces_values = op.replaces_residual,
                        .output = view(op.output).at(row),
                        .output_type = op.output.type});
  });
}

void OpRunner::operator()(const Linear& op) const {
  multiply({.rows = count(op.rows),
            .input = view(op.input),
            .matrix = &matrix(op.matrix),
            .bias = vector(op.bias),
            .activation = op.activation,
            .output = view(op.output)},
           instructions, member);
}

void OpRunner::operator()(const AllReduce& op) const {
  member.alone([&] {
    reducer.all_reduce({view(op.buffer).floats(0), count(op.rows) * op.buffer.stride / sizeof(float)});
  });
}

void OpRunner::operator()(const RotaryAngles& op) const {
  const int32_t half = op.output.width / 2;
  const float* const frequencies = vector(op.frequencies);
  share_rows(member, count(Rows::kTokens), [&](int32_t row) {
    float* const output = view(op.output).floats(row);
    for (int32_t index = 0; index < half; ++index) {
      // Rounded to fp32, as the model was trained: far into a long context that rounding is visible.
      const float angle = static_cast<float>(step.places[row].position) * frequencies[index];
      output[index] = std::cos(angle) * op.scale;
      output[half + index] = std::sin(angle) * op.scale;
    }
  });
}

void OpRunner::prepare_head(float* head, const std::optional<Norm>& norm, const float* angles) const {
  const int32_t size = shard.attention.head_size;
  if (norm) normalise(norm, {.values = head, .width = size, .output = reinterpret_cast<std::byte*>(head)});
  if (angles != nullptr) instructions.vectors->rotate(head, angles, size);
}

void OpRunner::operator()(const RotateAndStore& op) const {
  const AttentionShape& shape = shard.attention;
  share_rows(member, count(Rows::kTokens) * shape.kv_heads(), [&](int32_t item) {
    const int32_t row = item / shape.kv_heads();
    const int32_t kv_head = item % shape.kv_heads();
    const auto head = [&](int32_t index) {
      return view(op.projections).floats(row) + index * shape.head_size;
    };
    const float* const angles = op.angles ? view(*op.angles).floats(row) : nullptr;
    for (int32_t query = shape.groups[kv_head].begin; query < shape.groups[kv_head].end; ++query) {
      prepare_head(head(query), op.query_norm, angles);
    }
    const int32_t key_head = shape.query_heads() + kv_head;
    prepare_head(head(key_head), op.key_norm, angles);

    alignas(kLineBytes) std::byte key[kLargestHeadSize * sizeof(float)];
    alignas(kLineBytes) std::byte value[kLargestHeadSize * sizeof(float)];
    const auto convert = instructions.vectors->scale_and_convert;
    convert(head(key_head), shape.head_size, 1, shape.cache_type, key);
    convert(head(key_head + shape.kv_heads()), shape.head_size, 1, shape.cache_type, value);
    const RowPlace& place = step.places[row];
    shard.cache.store({.block = place.block,
                       .index = place.position % kBlockTokens,
                       .layer = op.layer,
                       .head = kv_head,
                       .ends_sequence = place.ends_sequence},
                      key, value);
  });
}

void OpRunner::operator()(const Attention& op) const {
  attend({.op = op,
          .batch = step.batch,
          .items = op.keys == Attention::Keys::kPast ? step.past_items : step.source_items,
          .shape = shard.attention,
          .cache = shard.cache,
          .bias_table = op.bias ? vector(op.bias->table) : nullptr,
          .projections = view(op.projections),
          .output = view(op.output)},
         instructions, member);
}

void OpRunner::operator()(const GatherOutputs& op) const {
  share_rows(member, count(Rows::kOutputs), [&](int32_t row) {
    std::memcpy(view(op.output).at(row), view(op.input).at(step.batch.output_rows[row]),
                op.input.width * size_of(op.input.type));
  });
}

// Slots are interleaved within a block, so it is copied whole. Threads divide the layers, which keeps the
// order.
void OpRunner::operator()(const CopyBlocks& /*op*/) const {
  if (step.batch.block_copies.empty()) return;
  const KvCache& cache = shard.cache;
  member.share(shard.attention.layers, [&](int32_t layer) {
    const size_t offset = cache.keys(layer, 0);
    for (const BlockCopy& copy : step.batch.block_copies) {
      std::memmove(cache.block(copy.destination) + offset, cache.block(copy.source) + offset,
                   cache.keys(1, 0));
    }
  });
}

void OpRunner::operator()(const TopCandidates& op) const {
  const Questions& questions = step.questions;
  member.alone([&] { make_room_for_answers(questions, op.held.size(), step.answers); });
  const RowsView logits = RowsView::of(shard.logits, shard.logit_memory.data());
  for (HeadChunk chunk; chunk.queries.end < std::ssize(questions.queries);) {
    chunk = head_chunk(questions, chunk.queries.end, kLogitRows);
    multiply({.rows = chunk.outputs.size(),
              .input = view(op.input).from(chunk.outputs.begin),
              .matrix = &matrix(op.head),
              .bias = vector(op.bias),
              .output = logits},
             instructions, member);
    member.share(chunk.queries.size(), [&](int32_t item) {
      const Query& query = questions.queries[chunk.queries.begin + item];
      Answer& answer = step.answers.answers[chunk.queries.begin + item];
      const std::span row(logits.floats(query.output - chunk.outputs.begin), op.held.size());
      finder.answer(
          query, std::span(questions.edits).subspan(query.first_edit, query.edit_count), {row, op.held.begin},
          answer, std::span(step.answers.candidates).subspan(answer.first_candidate, answer.candidate_count));
    });
  }
}

}  // namespace shardwise::kernels::cpu
