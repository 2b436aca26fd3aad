#include "kernels/cuda/cuda_backend.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/cuda/graph_cache.h"
#include "kernels/cuda/op_launcher.h"
#include "kernels/cuda/watchdog.h"

namespace shardwise::kernels::cuda {
namespace {

int current_gpu() {
  int gpu = 0;
  check(cudaGetDevice(&gpu), "finding the current GPU");
  return gpu;
}

int32_t count_multiprocessors(int gpu) {
  int count = 0;
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, gpu), "reading the GPU's size");
  return count;
}

bool is_head(const Op& op) { return std::holds_alternative<TopCandidates>(op); }

class CudaBackend final : public Backend {
 public:
  CudaBackend(const BackendOptions& options, std::unique_ptr<DeviceReducer> reducer)
      : options_(options),
        reducer_(std::move(reducer)),
        watchdog_(options.timeout),
        stream_(options.timeout, [this] {
          if (reducer_) reducer_->check_peers();
        }) {}

  [[nodiscard]] DeviceDescription describe() const override {
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "measuring the GPU's memory");
    return {.device = fmt::format("cuda:{}", gpu_),
            .kernels = fmt::format("sm_{}", architecture_),
            .threads = options_.threads,
            .step_rows = kStepRows,
            .free_memory = free};
  }

  [[nodiscard]] DType activation_type(DType precision) const override {
    return cuda::activation_type(architecture_, precision);
  }

  [[nodiscard]] Footprint footprint(const Shard& shard) const override { return cuda::footprint(shard); }

  void load(const Shard& shard, const CacheSize& cache) override {
    shard_.emplace(shard, cache.blocks, architecture_, options_.threads, stream_);
    multiplier_.attach(*shard_);
    head_.emplace(*shard_, multiplier_, stream_);
    steps_.emplace(*shard_, stream_);
  }

  // Only the head waits for the GPU, so its launches hide behind the program before it.
  void run(const Program& program, const Batch& batch, const Questions& questions,
           Answers& answers) override {
    const Watchdog::Guard guard(watchdog_, "running a step on the GPU");
    const DeviceStep step = std::ranges::all_of(program, is_head) ? DeviceStep{} : upload(batch);
    const OpLauncher launcher{.shard = *shard_,
                              .multiplier = multiplier_,
                              .head = *head_,
                              .reducer = reducer_.get(),
                              .stream = stream_.get(),
                              .multiprocessors = multiprocessors_,
                              .step = step,
                              .questions = questions,
                              .answers = answers};
    const auto launch = [&] {
      for (const Op& op : program) std::visit(launcher, op);
    };
    step.decodes_only&& std::ranges::none_of(program, is_head) ? graphs_.run(program, step, launch)
                                                               : launch();
  }

  void read(const Buffer& buffer, std::span<std::byte> rows) const override {
    stream_.download(rows.data(), shard_->view(buffer).data, rows.size());
    stream_.finish();
  }

  void write(const Buffer& buffer, std::span<const std::byte> rows) override {
    stream_.upload(shard_->view(buffer).data, rows.data(), rows.size());
    stream_.finish();
  }

 private:
  DeviceStep upload(const Batch& batch) {
    const int32_t moves = steps_->moves();
    const DeviceStep step = steps_->upload(batch);
    if (steps_->moves() != moves) graphs_.clear();
    return step;
  }

  BackendOptions options_;
  std::unique_ptr<DeviceReducer> reducer_;  // Outlives the graphs: NCCL's teardown waits for them to go.
  Watchdog watchdog_;
  int gpu_ = current_gpu();
  int32_t architecture_ = kernel_architecture();
  int32_t multiprocessors_ = count_multiprocessors(gpu_);
  Stream stream_;
  std::optional<LoadedShard> shard_;
  Multiplier multiplier_{stream_};
  std::optional<Head> head_;
  std::optional<StepUploader> steps_;
  GraphCache graphs_{stream_};
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendOptions& options, std::unique_ptr<DeviceReducer> reducer) {
  return std::make_unique<CudaBackend>(options, std::move(reducer));
}

}  // namespace shardwise::kernels::cuda
