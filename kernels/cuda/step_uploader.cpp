#include "kernels/cuda/step_uploader.h"

#include <bit>

#include "kernels/cuda/device/attention.h"

namespace shardwise::kernels::cuda {
namespace {

// Few enough that each is soon captured, and close enough that little work goes on padding.
size_t bucket_for(size_t rows) {
  return rows <= 16 ? std::bit_ceil(rows) : round_up(rows, std::max<int64_t>(16, std::bit_floor(rows) / 4));
}

bool can_run_flash_attention(const LoadedShard& shard) {
  const AttentionShape& shape = shard.attention();
  return shard.architecture() >= kFirstMmaArchitecture && shape.head_size <= kLargestFlashHead &&
         activation_type(shard.architecture(), shape.cache_type) != DType::kF32;
}

}  // namespace

StepUploader::StepUploader(const LoadedShard& shard, const Stream& stream)
    : shard_(shard), has_flash_attention_(can_run_flash_attention(shard)), parcel_(stream) {
  add_attention_items(SequenceRows{.row_count = 1}, shard.attention(), kSplitQueries, split_items_);
  items_per_token_ = split_items_.size();
}

DeviceStep StepUploader::upload(const Batch& batch) {
  find_places(batch, places_);
  output_rows_ = batch.output_rows;
  const bool decodes_only = !batch.sequences.empty() && batch.sequences.size() == batch.tokens.size();
  if (decodes_only) {
    // A padding row runs token 0, and neither writes nor reads the cache.
    places_.resize(std::min<size_t>(bucket_for(places_.size()), shard_.most_rows()));
    output_rows_.resize(places_.size());
  }
  make_room(batch);

  // The arrays whose sizes vary within a bucket come last.
  BlockCopyList* const copies = parcel_.add_room<BlockCopyList>(1);
  const DeviceStep step{.decodes_only = decodes_only,
                        .rows = static_cast<int32_t>(places_.size()),
                        .outputs = static_cast<int32_t>(output_rows_.size()),
                        .places = parcel_.add(places_),
                        .output_rows = parcel_.add(output_rows_),
                        .past = add_items(batch.sequences, decodes_only),
                        .source = add_items(batch.sources, decodes_only),
                        .block_copies = copies,
                        .block_tables = parcel_.add(batch.block_tables)};
  *parcel_.on_host(copies) = {parcel_.add(batch.block_copies),
                              static_cast<int32_t>(batch.block_copies.size())};
  parcel_.upload();
  return step;
}

template <typename Run>
DeviceItems StepUploader::add_items(const std::vector<Run>& runs, bool decodes_only) {
  split_items_.clear();
  flash_items_.clear();
  for (const Run& run : runs) {
    const bool flash = has_flash_attention_ && !decodes_only && run.row_count > 1;
    add_attention_items(run, shard_.attention(), flash ? kFlashQueries : kSplitQueries,
                        flash ? flash_items_ : split_items_);
  }
  // As many as there could be, however the rows are grouped by source.
  if (decodes_only && !runs.empty()) split_items_.resize(places_.size() * items_per_token_);
  return {parcel_.add(split_items_), parcel_.add(flash_items_), static_cast<int32_t>(split_items_.size()),
          static_cast<int32_t>(flash_items_.size())};
}

// A move voids the graphs, and NCCL needs every rank to capture at the same step. So the part that differs
// between ranks gets its largest size at once, and only the tables, which all ranks share, can cause a move.
void StepUploader::make_room(const Batch& batch) {
  const size_t tables = Parcel::room_for<int32_t>(batch.block_tables.size()) +
                        Parcel::room_for<BlockCopy>(batch.block_copies.size());
  if (tables > table_room_) {
    table_room_ = std::max<size_t>(4 * tables, Parcel::room_for<int32_t>(16 * shard_.most_rows()));
    ++moves_;
  }
  const size_t rows = shard_.most_rows();
  parcel_.start(Parcel::room_for<BlockCopyList>(1) + Parcel::room_for<RowPlace>(rows) +
                Parcel::room_for<int32_t>(rows) +
                2 * Parcel::room_for<AttentionItem>(rows * items_per_token_ + 1) + table_room_);
}

}  // namespace shardwise::kernels::cuda
