#include "tests/kernels/op_fixture.h"

namespace shardwise::kernels {
namespace {

TEST_P(OpTest, EmbedAddsTheTokensAndPositionsThatItHolds) {
  const Table tokens = random_table(40, 37, precision());
  const Table positions = random_table(3, 37, precision());
  const Buffer output = add_buffer(37);
  const Program program{Embed{.table = add_matrix(tokens), .held = {100, 140}, .output = output},
                        Embed{.index = Embed::Index::kPosition,
                              .table = add_matrix(positions),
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
    for (const int32_t width : {5, 64, 203, 4500}) {
      const Vector scale = random_vector(width);
      const Vector shift = kind == NormKind::kLayer ? random_vector(width) : Vector();
      AddNorm op{.residual = add_buffer(width),
                 .addend = add_buffer(width),
                 .norm = Norm{.kind = kind, .epsilon = 0.25F, .scale = add_vector(scale)},
                 .output = add_buffer(width, activation_type())};
      if (!shift.empty()) op.norm->shift = add_vector(shift);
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

// A backend may record such steps and replay them, padded to a few sizes.
TEST_P(OpTest, RepeatedDecodeStepsFollowTheirOwnBatches) {
  constexpr int32_t kTokens = 50, kWidth = 24, kOutputs = 10;
  const Table table = random_table(kTokens, kWidth, precision());
  const Table weights = random_table(kOutputs, kWidth, precision(), 0.2);
  const Vector scale = random_vector(kWidth);
  const Embed embed{.table = add_matrix(table), .held = {0, kTokens}, .output = add_buffer(kWidth)};
  const GatherOutputs gather{.input = embed.output, .output = add_buffer(kWidth)};
  const AddNorm norm{.rows = Rows::kOutputs,
                     .residual = gather.output,
                     .norm = Norm{.epsilon = 0.25F, .scale = add_vector(scale)},
                     .output = add_buffer(kWidth, activation_type())};
  const Linear linear{.rows = Rows::kOutputs,
                      .input = norm.output,
                      .matrix = add_matrix(weights),
                      .output = add_buffer(kOutputs)};
  load();

  for (const int32_t rows : {1, 1, 1, 3, 4, 3, 4, 9, 16, 12, 17, 30, 20, 1, 3}) {
    Batch batch;
    Table expected;
    for (int32_t row = 0; row < rows; ++row) {
      batch.tokens.push_back(static_cast<int32_t>(random_() % kTokens));
      batch.sequences.push_back({.first_row = row, .row_count = 1, .first_block = row});
      batch.block_tables.push_back(row);
      if (row > 0 && random_() % 4 == 0) continue;
      batch.output_rows.push_back(row);
      expected.push_back(
          reference::project(reference::normalise(table[batch.tokens.back()], NormKind::kRms, 0.25, scale),
                             weights, Vector(kOutputs, 1)));
    }
    run({embed, gather, norm, linear, AllReduce{.rows = Rows::kOutputs, .buffer = linear.output}}, batch);
    EXPECT_TRUE(near(read(linear.output, static_cast<int32_t>(expected.size())), expected,
                     2 * tolerance(activation_type())))
        << rows << " rows";
  }
}

}  // namespace
}  // namespace shardwise::kernels
