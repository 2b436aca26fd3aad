// Launches the small kernels of the emulator's own tests.
#pragma once

#include <gtest/gtest.h>

#include "kernels/cuda/device/launch.cuh"
#include "kernels/cuda/stream.h"
#include "tests/cuda/emulator/settings.h"

namespace shardwise::kernels::cuda {

class EmulatorTest : public testing::Test {
 protected:
  static constexpr int kCount = 128;

  EmulatorTest() { emulator::settings().gpus = {{.architecture = 90}}; }
  ~EmulatorTest() override { emulator::settings() = saved_; }

  [[nodiscard]] int* numbers() const { return reinterpret_cast<int*>(memory_.get()); }

  [[nodiscard]] std::vector<int> download() const {
    std::vector<int> values(kCount);
    stream_.download(values.data(), numbers(), kCount * sizeof(int));
    return values;
  }

  // One block, with a thread and a shared int for each of the numbers.
  std::vector<int> run(void (*kernel)(int*)) const {
    launch(kernel, {.threads = kCount, .shared_bytes = kCount * sizeof(int)}, stream_.get(), numbers());
    return download();
  }

  const emulator::Settings saved_ = emulator::settings();
  const Stream stream_{Seconds(10), [] {}};
  const DeviceMemory memory_ = allocate_on_device(kCount * sizeof(int));
};

}  // namespace shardwise::kernels::cuda
