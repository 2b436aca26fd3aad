#include "kernels/cuda/op_launcher.h"

#include "kernels/cuda/device/attention.h"

namespace shardwise::kernels::cuda {

DeviceNorm OpLauncher::resolve(const std::optional<Norm>& norm) const {
  return norm ? DeviceNorm{norm->kind, norm->epsilon, shard.vector(norm->scale), shard.vector(norm->shift)}
              : DeviceNorm{};
}

void OpLauncher::operator()(const Embed& op) const {
  launch_rows(EmbedArguments{op, step.places, shard.matrix(op.table).view(), shard.view(op.output)},
              step.rows, stream);
}

void OpLauncher::operator()(const AddNorm& op) const {
  launch_rows(AddNormArguments{.residual = shard.view(op.residual),
                               .addend = shard.view(op.addend),
                               .norm = resolve(op.norm),
                               .replaces_residual = op.replaces_residual,
                               .output = shard.view(op.output)},
              count(op.rows), stream);
}

void OpLauncher::operator()(const Linear& op) const {
  multiplier.multiply({.rows = count(op.rows),
                       .input = shard.view(op.input),
                       .matrix = shard.matrix(op.matrix),
                       .bias = shard.vector(op.bias),
                       .activation = op.activation,
                       .output = shard.view(op.output)});
}

void OpLauncher::operator()(const AllReduce& op) const {
  const size_t floats = count(op.rows) * op.buffer.stride / sizeof(float);
  if (floats > 0) reducer->all_reduce(shard.view(op.buffer).floats(0), floats, stream);
}

void OpLauncher::operator()(const RotaryAngles& op) const {
  launch_rows(
      RotaryAnglesArguments{step.places, shard.vector(op.frequencies), op.scale, shard.view(op.output)},
      step.rows, stream);
}

void OpLauncher::operator()(const RotateAndStore& op) const {
  launch_rows(RotateAndStoreArguments{.places = step.places,
                                      .projections = shard.view(op.projections),
                                      .query_heads = shard.attention().query_heads(),
                                      .query_norm = resolve(op.query_norm),
                                      .key_norm = resolve(op.key_norm),
                                      .angles = shard.view(op.angles),
                                      .cache = shard.cache(),
                                      .layer = op.layer},
              step.rows, stream);
}

void OpLauncher::operator()(const Attention& op) const {
  const DeviceItems& items = op.keys == Attention::Keys::kPast ? step.past : step.source;
  AttentionArguments arguments{
      .items = items.flash,
      .item_count = items.flash_count,
      .block_tables = step.block_tables,
      .cache = shard.cache(),
      .layer = op.layer,
      .scale = op.scale,
      .window = op.window,
      .bias_table = op.bias ? shard.vector(op.bias->table) : nullptr,
      .bias_reach = op.bias ? op.bias->reach : 0,
      .projections = shard.view(op.projections),
      .output = shard.view(op.output),
      .partials = reinterpret_cast<float*>(shard.at(shard.layout().attention_partials))};
  launch_flash_attention(arguments, stream);
  arguments.items = items.split;
  arguments.item_count = items.split_count;
  // A multiprocessor has registers for about three of these blocks at once.
  launch_split_attention(arguments, 3 * multiprocessors, stream);
}

void OpLauncher::operator()(const GatherOutputs& op) const {
  launch_rows(
      CopyRowsArguments{
          .input = shard.view(op.input), .sources = step.output_rows, .output = shard.view(op.output)},
      step.outputs, stream);
}

void OpLauncher::operator()(const CopyBlocks& /*op*/) const {
  launch_block_copies({step.block_copies, shard.cache()}, stream);
}

}  // namespace shardwise::kernels::cuda
