// Runs the target that FUZZ_TARGET names under libFuzzer. tests/fuzz/targets.h says how.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "tests/fuzz/targets.h"

namespace {

const shardwise::fuzz::Target* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  using namespace shardwise::fuzz;
  const char* const name = std::getenv("FUZZ_TARGET");
  const auto found = std::ranges::find(targets(), name == nullptr ? "" : name, &Target::name);
  if (found == targets().end() || *argc < 2) {
    std::cerr << "Give a corpus folder or a file, and set FUZZ_TARGET to one of:\n";
    for (const Target& target : targets()) std::cerr << "  " << target.name << '\n';
    std::exit(2);
  }
  chosen = &*found;
  const std::filesystem::path corpus = (*argv)[1];
  if (is_regular_file(corpus)) return 0;  // a finding, to be run again
  create_directories(corpus);
  for (size_t index = 0; index < chosen->seeds.size(); ++index)
    std::ofstream(corpus / ("seed-" + std::to_string(index)), std::ios::binary) << chosen->seeds[index];
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static_cast<void>(chosen->accepts({reinterpret_cast<const char*>(data), size}));
  return 0;
}
