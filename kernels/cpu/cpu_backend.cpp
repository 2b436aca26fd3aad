#include "kernels/cpu/cpu_backend.h"

#include <algorithm>

#include "kernels/cpu/op_runner.h"

namespace shardwise::kernels::cpu {
namespace {

size_t packed_bytes(const Shard& shard) {
  size_t bytes = 0;
  for (const Matrix& matrix : shard.matrices) bytes += PackedMatrix::bytes_for(matrix);
  return bytes;
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(const InstructionSet& instructions, int32_t threads, Reducer& reducer)
      : instructions_(instructions),
        reducer_(reducer),
        finders_(threads, CandidateFinder(*instructions.vectors)),
        team_(threads) {}

  [[nodiscard]] DeviceDescription describe() const override {
    return {.device = "cpu",
            .kernels = std::string(instructions_.name),
            .threads = team_.size(),
            .step_rows = kStepRows,
            .widens_freely = true};
  }

  [[nodiscard]] DType activation_type(DType precision) const override {
    return instructions_.input_type_for(precision);
  }

  [[nodiscard]] Footprint footprint(const Shard& shard) const override {
    Footprint footprint{.weights = packed_bytes(shard),
                        .working = shard.workspace.bytes() + kLogitRows * shard.logit_buffer().stride,
                        .block = KvCache(shard.attention).block_bytes()};
    for (const std::vector<float>& vector : shard.vectors) footprint.weights += vector.size() * sizeof(float);
    return footprint;
  }

  void load(const Shard& shard, const CacheSize& cache) override {
    const Buffer logits = shard.logit_buffer();
    shard_.emplace(LoadedShard{.weight_memory = Pages(packed_bytes(shard)),
                               .vectors = shard.vectors,
                               .attention = shard.attention,
                               .cache = KvCache(shard.attention),
                               .workspace = Pages(shard.workspace.bytes()),
                               .logit_memory = Pages(kLogitRows * logits.stride),
                               .logits = logits});
    std::byte* memory = shard_->weight_memory.data();
    for (const Matrix& matrix : shard.matrices) {
      PackedMatrix& packed = shard_->matrices.emplace_back(matrix, memory);
      team_.run([&](Team::Member& member) { packed.pack(matrix, member); });
      memory += packed.bytes();
      shard.release_sources();
    }
    shard_->cache.allocate(cache.blocks);
    team_.run([&](Team::Member& member) {
      member.share(cache.committed_blocks, [&](int32_t block) {
        std::fill_n(shard_->cache.block(block), shard_->cache.block_bytes(), std::byte{0});
      });
    });
  }

  void run(const Program& program, const Batch& batch, const Questions& questions,
           Answers& answers) override {
    find_places(batch, places_);
    plan_attention(batch.sequences, past_items_);
    plan_attention(batch.sources, source_items_);
    const Step step{batch, questions, answers, places_, past_items_, source_items_};
    team_.run([&](Team::Member& member) {
      const OpRunner runner{instructions_, *shard_, step, reducer_, finders_[member.index()], member};
      for (const Op& op : program) std::visit(runner, op);
    });
  }

  void read(const Buffer& buffer, std::span<std::byte> rows) const override {
    std::copy_n(shard_->workspace.data() + buffer.offset, rows.size(), rows.begin());
  }

  void write(const Buffer& buffer, std::span<const std::byte> rows) override {
    std::ranges::copy(rows, shard_->workspace.data() + buffer.offset);
  }

 private:
  template <typename Run>
  void plan_attention(const std::vector<Run>& runs, std::vector<AttentionItem>& items) const {
    items.clear();
    for (const Run& run : runs) add_attention_items(run, shard_->attention, kItemQueries, items);
  }

  InstructionSet instructions_;
  Reducer& reducer_;
  std::optional<LoadedShard> shard_;
  std::vector<RowPlace> places_;
  std::vector<AttentionItem> past_items_;
  std::vector<AttentionItem> source_items_;
  std::vector<CandidateFinder> finders_;  // One for each thread.
  Team team_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const InstructionSet& instructions, int32_t threads, Reducer& reducer) {
  return std::make_unique<CpuBackend>(instructions, threads, reducer);
}

}  // namespace shardwise::kernels::cpu
