#include "tests/kernels/op_fixture.h"

int main(int count, char** arguments) {
  constexpr int kSkipped = 77;
  if (shardwise::kernels::backend_cases().empty()) {
    std::puts("Skipped: CUDA finds no GPU.");
    return kSkipped;
  }
  testing::InitGoogleTest(&count, arguments);
  return RUN_ALL_TESTS();
}
