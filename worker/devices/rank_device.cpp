#include "worker/devices/rank_device.h"

#include <spdlog/spdlog.h>

#include <cstdlib>

#include "comm/wire/archive.h"
#include "kernels/cpu/cpu_backend.h"
#include "worker/devices/gpu_assignment.h"
#include "worker/resources/cores.h"

namespace shardwise::worker {

template <class Archive>
void serialize(Archive& archive, Gpu& gpu) {
  archive(gpu.index, gpu.name, gpu.uuid, gpu.architecture, gpu.memory, gpu.bandwidth);
}

template <class Archive>
void serialize(Archive& archive, GpuOffer& offer) {
  archive(offer.host, offer.gpus, offer.absence, offer.nccl_host, offer.nccl_allows_sharing);
}

namespace {

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

void RankDevice::claim() {
  const GpuOffer own{.host = host_name(),
                     .gpus = search_.gpus,
                     .absence = search_.absence,
                     .nccl_host = variable("NCCL_HOSTID"),
                     .nccl_allows_sharing = variable("NCCL_MULTI_RANK_GPU_ENABLE") == "1"};
  std::vector<GpuOffer> offers;
  for (const std::string& bytes : group_.all_gather(wire::to_bytes(own))) {
    offers.push_back(wire::from_bytes<GpuOffer>(bytes));
  }
  assigned_ = assign_gpus(offers);
  log_choice();
  const std::optional<Gpu> gpu = gpu_of(group_.rank());
  if (!gpu) return;
  try {
    search_.module->claim(*gpu);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format(
        "cannot use {}, which is sm_{}: {}. --gpus picks others, and --device cpu runs without one",
        name_of(*gpu), gpu->architecture, error.what()));
  }
}

std::unique_ptr<kernels::Backend> RankDevice::make_backend(int32_t cores) const {
  const int32_t threads = options_.threads.value_or(cores);
  if (!assigned_.empty()) return search_.module->make_backend(group_, threads, options_.gpu_timeout);
  return kernels::cpu::make_backend(kernels::cpu::choose_instruction_set(), threads, group_);
}

std::optional<Gpu> RankDevice::gpu_of(int32_t rank) const {
  return assigned_.empty() ? std::nullopt : std::optional(assigned_[rank]);
}

void RankDevice::log_choice() const {
  if (const std::optional<Gpu> gpu = gpu_of(group_.rank())) {
    spdlog::info("rank {} runs on {} of {}", group_.rank(), name_of(*gpu), host_name());
  } else if (group_.is_leader() && search_.lacks_only_a_driver) {
    spdlog::warn("running on the CPU, though this machine has an NVIDIA GPU: {}", search_.absence);
  } else if (group_.is_leader() && options_.device == Device::kAuto) {
    spdlog::info("--device auto chose the CPU: {}", search_.absence);
  }
}

}  // namespace shardwise::worker
