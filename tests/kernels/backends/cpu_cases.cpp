#include "kernels/cpu/cpu_backend.h"
#include "tests/kernels/op_fixture.h"

namespace shardwise::kernels {

std::vector<BackendCase> backend_cases() {
  std::vector<BackendCase> cases;
  for (const cpu::InstructionSet& instructions : cpu::supported_instruction_sets()) {
    const auto make = [instructions](int32_t threads, Reducer& reducer) {
      return cpu::make_backend(instructions, threads, reducer);
    };
    add_each_precision(
        {.name = "cpu_" + std::string(instructions.name), .make = make, .batch_invariant = true}, cases);
  }
  return cases;
}

}  // namespace shardwise::kernels
