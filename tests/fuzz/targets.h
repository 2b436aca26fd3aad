// The readers of untrusted files, as functions of bytes. The ordinary build replays their seeds, mutated. To
// fuzz one of them with libFuzzer:
//
//   export CXX=clang++
//   cmake -B build-fuzz -G Ninja -DSHARDWISE_CUDA=OFF -DSHARDWISE_SANITIZE=address,undefined,fuzzer-no-link
//   ninja -C build-fuzz fuzzer
//   FUZZ_TARGET=pickle build-fuzz/bin/fuzzer build-fuzz/pickle-corpus -max_total_time=120
//
// The corpus folder comes first, and is made and seeded. Keep each finding as a test of its reader.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace shardwise::fuzz {

struct Target {
  std::string name;
  std::vector<std::string> seeds;
  // Reads the bytes and uses what they hold. Refusing them with std::runtime_error is the only right way to
  // fail.
  std::function<void(std::string_view)> run;

  [[nodiscard]] bool accepts(std::string_view bytes) const;
};

const std::vector<Target>& targets();

}  // namespace shardwise::fuzz
