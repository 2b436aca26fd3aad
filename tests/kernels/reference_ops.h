// The definition of each op, in double precision and with no thought for speed.
#pragma once

#include <optional>
#include <vector>

#include "kernels/batch.h"
#include "kernels/ops.h"

namespace shardwise::kernels::reference {

using Vector = std::vector<double>;
using Table = std::vector<Vector>;

// `weights` is [outputs][inputs], and `bias` may be empty.
Vector project(const Vector& input, const Table& weights, const Vector& bias = {});
double activate(Activation activation, double x);
Vector normalise(const Vector& values, NormKind kind, double epsilon, const Vector& scale,
                 const Vector& shift = {});
Vector rotate(const Vector& head, int position, const Vector& frequencies, double scale);
// One query over the keys and values that it may see.
Vector attend(const Vector& query, const Table& keys, const Table& values, double scale,
              const Vector& bias = {});

struct Ranking {
  std::vector<Candidate> best;
  double log_sum = 0;
};

// `logits` are those of the tokens from `first_token` on.
Ranking rank(const Vector& logits, int first_token, const Query& query, const Questions& questions);

}  // namespace shardwise::kernels::reference
