#include "worker/devices/gpu_search.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace shardwise::worker {
namespace {

constexpr const char* kDriver = "libcuda.so.1";
constexpr const char* kModule = "libshardwise-cuda.so";
// CUDA_ERROR_STUB_LIBRARY and CUDA_ERROR_NO_DEVICE. A build without CUDA has no header for them.
constexpr int kStubDriver = 34;
constexpr int kNoDevice = 100;

// Login nodes often have the driver's library and no GPU.
bool sees_no_gpu(void* driver) {
  const auto initialise = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const int status = initialise != nullptr ? initialise(0) : 0;
  return status == kNoDevice || status == kStubDriver;
}

const char* remedy_for(std::string_view load_error) {
  if (load_error.starts_with("libnccl")) {
    return "Install NCCL 2 (libnccl2), or add its folder to LD_LIBRARY_PATH";
  }
  if (load_error.starts_with("libcublas")) {
    return "Install that version of cuBLAS, or add its folder to LD_LIBRARY_PATH";
  }
  if (load_error.starts_with(kModule)) {
    return "This build has no CUDA backend: install the CUDA Toolkit 12 or 13 and NCCL, and build again";
  }
  return "Build it again with this machine's CUDA Toolkit and NCCL";
}

// By its bare name, which the executable's RUNPATH finds beside it.
const CudaModule* load_module() {
  void* const library = dlopen(kModule, RTLD_NOW | RTLD_LOCAL);
  void* const entry = library != nullptr ? dlsym(library, "shardwise_cuda_module") : nullptr;
  if (entry == nullptr) {
    const std::string error = dlerror();
    throw std::runtime_error(fmt::format(
        "there is an NVIDIA driver, but the CUDA module does not load ({}). {}", error, remedy_for(error)));
  }
  return reinterpret_cast<decltype(&shardwise_cuda_module)>(entry)();
}

std::string visibility_note() {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr ? fmt::format(" (CUDA_VISIBLE_DEVICES is '{}')", visible) : "";
}

// The driver comes first, so that a machine without one never pays for loading cuBLAS.
GpuSearch search_machine() {
  void* const driver = dlopen(kDriver, RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr) {
    return {.absence = fmt::format("there is no NVIDIA driver ({}). Install one, or start the container with "
                                   "--gpus all",
                                   kDriver),
            .lacks_only_a_driver = has_nvidia_card()};
  }
  GpuSearch search;
  if (!sees_no_gpu(driver)) {
    search.module = load_module();
    search.gpus = search.module->find_gpus();
  }
  if (search.gpus.empty()) {
    search.absence =
        fmt::format("the NVIDIA driver finds no GPU{}. nvidia-smi lists them", visibility_note());
  }
  return search;
}

std::vector<Gpu> pick(const std::vector<Gpu>& gpus, const std::vector<int32_t>& indices) {
  std::vector<Gpu> picked;
  for (const int32_t index : indices) {
    if (index >= std::ssize(gpus)) {
      throw std::runtime_error(fmt::format("--gpus names GPU {}, but the last one here is GPU {}{}", index,
                                           gpus.size() - 1, visibility_note()));
    }
    picked.push_back(gpus[index]);
  }
  return picked;
}

std::string first_word_of(const std::filesystem::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

}  // namespace

GpuSearch find_gpus(const ReplicaOptions& options) {
  if (options.device == Device::kCpu) return {.absence = "--device is cpu"};
  GpuSearch search;
  try {
    search = search_machine();
    const bool insists = options.device == Device::kCuda || !options.gpus.empty();
    if (search.gpus.empty() && insists) throw std::runtime_error(search.absence);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("cannot use a GPU: {}. --device cpu runs without one", error.what()));
  }
  if (!options.gpus.empty()) search.gpus = pick(search.gpus, options.gpus);
  return search;
}

bool has_nvidia_card(const std::filesystem::path& root) {
  std::error_code ignored;
  for (const auto& card : std::filesystem::directory_iterator(root / "sys/bus/pci/devices", ignored)) {
    const bool is_nvidia = first_word_of(card.path() / "vendor") == "0x10de";
    // Class 3 is displays and 3D controllers.
    if (is_nvidia && first_word_of(card.path() / "class").starts_with("0x03")) return true;
  }
  return false;
}

std::string name_of(const Gpu& gpu) { return fmt::format("GPU {} ({})", gpu.index, gpu.name); }

}  // namespace shardwise::worker
