// Puts a batch where the kernels read it.
#pragma once

#include "kernels/cuda/device/row_ops.h"
#include "kernels/cuda/loaded_shard.h"
#include "kernels/cuda/parcel.h"

namespace shardwise::kernels::cuda {

// The items of one kind of attention, by the kernel that takes them.
struct DeviceItems {
  const AttentionItem* split = nullptr;
  const AttentionItem* flash = nullptr;
  int32_t split_count = 0;
  int32_t flash_count = 0;

  bool operator==(const DeviceItems&) const = default;
};

// All that a launch takes from the batch. If it is equal for two batches, a graph of one can run the other.
struct DeviceStep {
  bool decodes_only = false;  // Every sequence has one row. The counts below are then padded to a bucket.
  int32_t rows = 0;
  int32_t outputs = 0;
  const RowPlace* places = nullptr;
  const int32_t* output_rows = nullptr;
  DeviceItems past;
  DeviceItems source;
  const BlockCopyList* block_copies = nullptr;
  const int32_t* block_tables = nullptr;

  bool operator==(const DeviceStep&) const = default;
};

class StepUploader {
 public:
  StepUploader(const LoadedShard& shard, const Stream& stream);

  DeviceStep upload(const Batch& batch);

  // How often the addresses have changed. It is the same on every rank.
  [[nodiscard]] int32_t moves() const { return moves_; }

 private:
  template <typename Run>
  DeviceItems add_items(const std::vector<Run>& runs, bool decodes_only);
  void make_room(const Batch& batch);

  const LoadedShard& shard_;
  bool has_flash_attention_;
  size_t items_per_token_;
  Parcel parcel_;
  size_t table_room_ = 0;
  int32_t moves_ = 0;

  std::vector<RowPlace> places_;
  std::vector<int32_t> output_rows_;
  std::vector<AttentionItem> split_items_;
  std::vector<AttentionItem> flash_items_;
};

}  // namespace shardwise::kernels::cuda
