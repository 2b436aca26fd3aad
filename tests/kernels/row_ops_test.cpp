#include "tests/kernels/op_fixture.h"

namespace shardwise::kernels {
namespace {

TEST_P(OpTest, EmbedAddsTheTokensAndPositionsThatItHolds) {
  const Table tokens = random_table(40, 37, precision());
  const Table positions = random_table(3, 37, precision());
  const auto add_table = [&](const Table& table) {
    return shard_.add({.parts = {store(table, precision())}, .type = precision()});
  };
  const Buffer output = add_buffer(37);
  const Program program{Embed{.table = add_table(tokens), .held = {100, 140}, .output = output},
                        Embed{.index = Embed::Index::kPosition,
                              .table = add_table(positions),
                              .held = {6, 9},
                              .accumulate = true,
                              .output = output}};
  load();
  write(output, random_table(5, 37));
  Batch batch = plain_batch(5, 5);
  batch.tokens = {100, 99, 117, 140, 139};
  run(program, batch);

  Vector both = tokens[17];
  for (size_t index = 0; index < both.size(); ++index) both[index] += positions[1][index];
  EXPECT_TRUE(near(read(output, 5), {tokens[0], positions[0], both, positions[2], tokens[39]}, 1e-7));
}

TEST_P(OpTest, AddNormUpdatesTheResidualAndNormalisesIt) {
  for (const NormKind kind : {NormKind::kRms, NormKind::kLayer}) {
    for (const int32_t width : {5, 64, 203}) {
      const Vector scale = random_vector(width);
      const Vector shift = kind == NormKind::kLayer ? random_vector(width) : Vector();
      AddNorm op{.residual = add_buffer(width),
                 .addend = add_buffer(width),
                 .norm = {.kind = kind, .epsilon = 0.25F, .scale = add_vector(scale)},
                 .output = add_buffer(width, activation_type())};
      if (!shift.empty()) op.norm.shift = add_vector(shift);
      load();
      Table sums = random_table(11, width);
      const Table addend = random_table(11, width);
      write(op.residual, sums);
      write(*op.addend, addend);
      run({op}, plain_batch(11));

      Table expected;
      for (size_t row = 0; row < sums.size(); ++row) {
        std::ranges::transform(sums[row], addend[row], sums[row].begin(), std::plus());
        expected.push_back(reference::normalise(sums[row], kind, 0.25, scale, shift));
      }
      EXPECT_TRUE(near(read(op.residual, 11), sums, 1e-7));
      EXPECT_TRUE(near(read(op.output, 11), expected, tolerance(activation_type()))) << "width " << width;
    }
  }
}

TEST_P(OpTest, GatheredOutputsAloneAreReduced) {
  const GatherOutputs gather{.input = add_buffer(2), .output = add_buffer(2)};
  load();
  write(gather.input, {{1, 2}, {3, 4}, {5, 6}, {7, 8}});
  Batch batch = plain_batch(4);
  batch.output_rows = {1, 3};
  run({gather, AllReduce{.rows = Rows::kOutputs, .buffer = gather.output}}, batch);
  EXPECT_EQ(read(gather.output, 3), (Table{{4, 5}, {8, 9}, {0, 0}}));
}

}  // namespace
}  // namespace shardwise::kernels
