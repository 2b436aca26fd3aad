#include "kernels/cpu/vector_kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/cpu/tiles/tile.h"

// Highway includes this file again for each target. Only those that instruction_set.cpp can choose are built.
#include <hwy/detect_targets.h>
#undef HWY_TARGETS
#if HWY_ARCH_X86
#define HWY_TARGETS (HWY_AVX3 | HWY_AVX2 | HWY_STATIC_TARGET)
#else
#define HWY_TARGETS HWY_STATIC_TARGET
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/vector_kernels.cpp"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardwise::kernels::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Wide = hn::CappedTag<float, 16>;
using Single = hn::CappedTag<float, 1>;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Calls body(tag, index) over [0, count): whole vectors, then one element at a time.
template <typename Body>
HWY_INLINE void for_each_vector(int32_t count, const Body& body) {
  const auto lanes = static_cast<int32_t>(hn::Lanes(Wide()));
  int32_t index = 0;
  for (; index + lanes <= count; index += lanes) body(Wide(), index);
  for (; index < count; ++index) body(Single(), index);
}

// The sum of term(tag, index) over [0, count), in an order that depends only on `count`.
template <typename Term>
HWY_INLINE float sum_of(int32_t count, const Term& term) {
  const auto lanes = static_cast<int32_t>(hn::Lanes(Wide()));
  auto sums = hn::Zero(Wide());
  int32_t index = 0;
  for (; index + lanes <= count; index += lanes) sums = hn::Add(sums, term(Wide(), index));
  float sum = hn::GetLane(hn::SumOfLanes(Wide(), sums));
  for (; index < count; ++index) sum += hn::GetLane(term(Single(), index));
  return sum;
}

template <typename Tag>
HWY_INLINE void store_as(DType type, Tag tag, hn::Vec<Tag> values, std::byte* output, int32_t index) {
  if (type == DType::kF32) {
    hn::StoreU(values, tag, reinterpret_cast<float*>(output) + index);
  } else if (type == DType::kBF16) {
    // Rounded here, because Highway before 1.1 truncates. A quiet NaN with no payload stays one.
    const hn::RebindToSigned<Tag> words;
    const hn::Rebind<int16_t, Tag> halves;
    const auto bits = hn::BitCast(words, values);
    const auto half = hn::Add(hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1)), hn::Set(words, 0x7FFF));
    hn::StoreU(hn::DemoteTo(halves, hn::ShiftRight<16>(hn::Add(bits, half))), halves,
               reinterpret_cast<int16_t*>(output) + index);
  } else {
    const hn::Rebind<hwy::float16_t, Tag> halves;
    hn::StoreU(hn::DemoteTo(halves, values), halves, reinterpret_cast<hwy::float16_t*>(output) + index);
  }
}

// For x up to 80, within 4e-7, in half the instructions of Highway's, which would dominate attention. It is
// exactly 0 far below zero: masked keys must add nothing, and subnormal results would slow the products.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> exponential(Tag tag, hn::Vec<Tag> x) {
  // Adding this leaves the nearest whole number of halvings or doublings in the lowest bits.
  const auto shifter = hn::Set(tag, 0x1.8p23F);
  const auto shifted = hn::MulAdd(x, hn::Set(tag, std::numbers::log2e_v<float>), shifter);
  const auto rest = hn::NegMulAdd(hn::Sub(shifted, shifter), hn::Set(tag, std::numbers::ln2_v<float>), x);
  // A minimax fit of exp over half a doubling either way.
  auto series = hn::Set(tag, 0.00829031473F);
  for (const float term : {0.04189793F, 0.166676362F, 0.499991495F, 0.999999707F, 1.0F}) {
    series = hn::MulAdd(series, rest, hn::Set(tag, term));
  }
  const hn::RebindToSigned<Tag> words;
  const auto power = hn::Add(hn::BitCast(words, series), hn::ShiftLeft<23>(hn::BitCast(words, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(tag, -60.0F)), hn::BitCast(tag, power));
}

// x * sigmoid(slope)
template <typename Tag>
HWY_INLINE hn::Vec<Tag> times_sigmoid(Tag tag, hn::Vec<Tag> x, hn::Vec<Tag> slope) {
  const auto power = exponential(tag, hn::Min(hn::Neg(slope), hn::Set(tag, 60.0F)));
  return hn::Div(x, hn::Add(hn::Set(tag, 1.0F), power));
}

// With erfc from Abramowitz and Stegun, formula 7.1.26, which is within 1.5e-7.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> gelu_erf(Tag tag, hn::Vec<Tag> x) {
  const auto one = hn::Set(tag, 1.0F);
  const auto z = hn::Mul(hn::Abs(x), hn::Set(tag, 0.70710678F));
  const auto t = hn::Div(one, hn::MulAdd(z, hn::Set(tag, 0.3275911F), one));
  auto series = hn::Zero(tag);
  for (const float term : {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
    series = hn::Mul(hn::Add(series, hn::Set(tag, term)), t);
  }
  const auto tail = hn::Mul(hn::Mul(series, hn::Set(tag, 0.5F)), exponential(tag, hn::Neg(hn::Mul(z, z))));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), tail, hn::Sub(one, tail)));
}

template <Activation kActivation, typename Tag>
HWY_INLINE hn::Vec<Tag> activate(Tag tag, hn::Vec<Tag> x) {
  if constexpr (kActivation == Activation::kSilu) {
    return times_sigmoid(tag, x, x);
  } else if constexpr (kActivation == Activation::kGeluTanh) {
    // (1 + tanh(u)) / 2 is sigmoid(2u).
    constexpr float kSlope = 2 * 0.7978845608F;
    const auto cubic = hn::MulAdd(hn::Mul(x, x), hn::Set(tag, kSlope * 0.044715F), hn::Set(tag, kSlope));
    return times_sigmoid(tag, x, hn::Mul(x, cubic));
  } else if constexpr (kActivation == Activation::kGeluErf) {
    return gelu_erf(tag, x);
  } else if constexpr (kActivation == Activation::kRelu) {
    return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(tag)), x);
  } else {
    return x;
  }
}

void scale_and_convert(const float* values, int32_t count, float scale, DType type, std::byte* output) {
  for_each_vector(count, [&](auto tag, int32_t index) HWY_ATTR {
    store_as(type, tag, hn::Mul(hn::LoadU(tag, values + index), hn::Set(tag, scale)), output, index);
  });
}

void widen_panel(DType type, const std::byte* panel, int32_t lines, float* output) {
  const Wide wide;
  const hn::RebindToUnsigned<Wide> words;
  const hn::Rebind<hwy::float16_t, Wide> halves;
  for (int32_t line = 0; line < lines; ++line, panel += kLineBytes, output += 2 * kPanelColumns) {
    for (size_t column = 0; column < kPanelColumns; column += hn::Lanes(wide)) {
      float* const second = output + kPanelColumns;
      if (type == DType::kBF16) {
        const auto pairs = hn::LoadU(words, reinterpret_cast<const uint32_t*>(panel) + column);
        hn::StoreU(hn::BitCast(wide, hn::ShiftLeft<16>(pairs)), wide, output + column);
        hn::StoreU(hn::BitCast(wide, hn::And(pairs, hn::Set(words, 0xFFFF0000))), wide, second + column);
      } else {
        const auto* const source = reinterpret_cast<const hwy::float16_t*>(panel) + column;
        hn::StoreU(hn::PromoteTo(wide, hn::LoadU(halves, source)), wide, output + column);
        hn::StoreU(hn::PromoteTo(wide, hn::LoadU(halves, source + kPanelColumns)), wide, second + column);
      }
    }
  }
}

void normalise(const NormRow& arguments) {
  const NormRow row = arguments;  // A copy, which the stores below cannot alias.
  if (row.addend != nullptr) {
    for_each_vector(row.width, [&](auto tag, int32_t index) HWY_ATTR {
      const auto sum = hn::Add(hn::LoadU(tag, row.values + index), hn::LoadU(tag, row.addend + index));
      hn::StoreU(sum, tag, row.values + index);
    });
  }
  if (row.scale == nullptr) return scale_and_convert(row.values, row.width, 1, row.output_type, row.output);
  const auto width = static_cast<float>(row.width);
  const auto value = [&](auto tag, int32_t index) HWY_ATTR { return hn::LoadU(tag, row.values + index); };
  const float mean = row.kind == NormKind::kLayer ? sum_of(row.width, value) / width : 0;
  const auto centred = [&](auto tag, int32_t index)
                           HWY_ATTR { return hn::Sub(value(tag, index), hn::Set(tag, mean)); };
  const float squares = sum_of(row.width, [&](auto tag, int32_t index) HWY_ATTR {
    return hn::Mul(centred(tag, index), centred(tag, index));
  });
  const float factor = 1 / std::sqrt(squares / width + row.epsilon);
  for_each_vector(row.width, [&](auto tag, int32_t index) HWY_ATTR {
    auto result =
        hn::Mul(hn::Mul(centred(tag, index), hn::Set(tag, factor)), hn::LoadU(tag, row.scale + index));
    if (row.shift != nullptr) result = hn::Add(result, hn::LoadU(tag, row.shift + index));
    if (row.replaces_values) hn::StoreU(result, tag, row.values + index);
    store_as(row.output_type, tag, result, row.output, index);
  });
}

template <Activation kActivation>
void finish_tile_with(const TileOutput& arguments) {
  const TileOutput tile = arguments;
  for (int32_t row = 0; row < tile.rows; ++row) {
    const float* const sums = tile.sums + row * kTileColumns;
    std::byte* const output = tile.output + row * tile.output_stride;
    for_each_vector(tile.width, [&](auto tag, int32_t index) HWY_ATTR {
      const auto biased = [&](const float* values, const float* bias) HWY_ATTR {
        const auto sum = hn::LoadU(tag, values + index);
        return bias != nullptr ? hn::Add(sum, hn::LoadU(tag, bias + index)) : sum;
      };
      auto result = activate<kActivation>(tag, biased(sums, tile.bias));
      if (tile.gated) result = hn::Mul(result, biased(sums + kTileColumns / 2, tile.up_bias));
      store_as(tile.output_type, tag, result, output, index);
    });
  }
}

void finish_tile(const TileOutput& tile) {
  switch (tile.activation) {
    case Activation::kNone:
      return finish_tile_with<Activation::kNone>(tile);
    case Activation::kSilu:
      return finish_tile_with<Activation::kSilu>(tile);
    case Activation::kGeluTanh:
      return finish_tile_with<Activation::kGeluTanh>(tile);
    case Activation::kGeluErf:
      return finish_tile_with<Activation::kGeluErf>(tile);
    case Activation::kRelu:
      return finish_tile_with<Activation::kRelu>(tile);
  }
}

void rotate(float* head, const float* angles, int32_t head_size) {
  const int32_t half = head_size / 2;
  for_each_vector(half, [&](auto tag, int32_t index) HWY_ATTR {
    const auto first = hn::LoadU(tag, head + index);
    const auto second = hn::LoadU(tag, head + half + index);
    const auto cosine = hn::LoadU(tag, angles + index);
    const auto sine = hn::LoadU(tag, angles + half + index);
    hn::StoreU(hn::NegMulAdd(second, sine, hn::Mul(first, cosine)), tag, head + index);
    hn::StoreU(hn::MulAdd(first, sine, hn::Mul(second, cosine)), tag, head + half + index);
  });
}

// Hidden keys add exact zeros to fixed lanes, so the result does not depend on how many surround the visible.
void continue_softmax(const SoftmaxRun& arguments) {
  const SoftmaxRun run = arguments;
  const Wide wide;
  const auto lanes = static_cast<int32_t>(hn::Lanes(wide));
  const auto begin = hn::Set(wide, static_cast<float>(run.visible.begin));
  const auto end = hn::Set(wide, static_cast<float>(run.visible.end));
  auto keys = hn::Iota(wide, 0);
  auto maxima = hn::Set(wide, run.state->maximum);
  for (int32_t index = 0; index < run.count; index += lanes) {
    const auto bias = run.bias != nullptr ? hn::LoadU(wide, run.bias + index) : hn::Zero(wide);
    const auto scaled = hn::MulAdd(hn::LoadU(wide, run.scores + index), hn::Set(wide, run.scale), bias);
    const auto visible = hn::And(hn::Ge(keys, begin), hn::Lt(keys, end));
    const auto scores = hn::IfThenElse(visible, scaled, hn::Set(wide, -kInfinity));
    hn::StoreU(scores, wide, run.scores + index);
    maxima = hn::Max(maxima, scores);
    keys = hn::Add(keys, hn::Set(wide, static_cast<float>(lanes)));
  }
  const auto maximum = hn::MaxOfLanes(wide, maxima);
  const float sum = sum_of(run.count, [&](auto tag, int32_t index) HWY_ATTR {
    const auto weights =
        exponential(tag, hn::Sub(hn::LoadU(tag, run.scores + index), hn::Set(tag, hn::GetLane(maximum))));
    store_as(run.weight_type, tag, weights, run.weights, index);
    return weights;
  });
  const float decay = hn::GetLane(exponential(wide, hn::Sub(hn::Set(wide, run.state->maximum), maximum)));
  *run.state = {.maximum = hn::GetLane(maximum), .sum = run.state->sum * decay + sum};
  scale_and_convert(run.weighted_values, run.value_width, decay, DType::kF32,
                    reinterpret_cast<std::byte*>(run.weighted_values));
}

bool fold_maxima(const float* values, int32_t count, float* maxima, int32_t groups) {
  std::fill_n(maxima, groups, -kInfinity);
  float poison = 0;  // Infinity and NaN times zero are NaN.
  for (int32_t first = 0; first < count; first += groups) {
    poison += sum_of(std::min(groups, count - first), [&](auto tag, int32_t index) HWY_ATTR {
      const auto value = hn::LoadU(tag, values + first + index);
      hn::StoreU(hn::Max(hn::LoadU(tag, maxima + index), value), tag, maxima + index);
      return hn::Mul(value, hn::Zero(tag));
    });
  }
  return poison == 0;
}

int32_t find_at_least(const float* values, int32_t count, float threshold, int32_t* indices) {
  int32_t found = 0;
  for_each_vector(count, [&](auto tag, int32_t first) HWY_ATTR {
    if (hn::AllFalse(tag, hn::Ge(hn::LoadU(tag, values + first), hn::Set(tag, threshold)))) return;
    for (int32_t index = first; index < first + static_cast<int32_t>(hn::Lanes(tag)); ++index) {
      indices[found] = index;
      found += values[index] >= threshold ? 1 : 0;
    }
  });
  return found;
}

float sum_exponentials(const float* values, int32_t count, float maximum, float temperature) {
  return sum_of(count, [&](auto tag, int32_t index) HWY_ATTR {
    const auto gap = hn::Sub(hn::LoadU(tag, values + index), hn::Set(tag, maximum));
    return exponential(tag, hn::Mul(gap, hn::Set(tag, 1 / temperature)));
  });
}

constexpr VectorKernels kKernels{scale_and_convert, widen_panel, normalise,     finish_tile,     rotate,
                                 continue_softmax,  fold_maxima, find_at_least, sum_exponentials};

}  // namespace shardwise::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardwise::kernels::cpu {

const VectorKernels& portable_vector_kernels() { return HWY_STATIC_DISPATCH(kKernels); }
#if HWY_ARCH_X86
const VectorKernels& avx2_vector_kernels() { return N_AVX2::kKernels; }
const VectorKernels& avx512_vector_kernels() { return N_AVX3::kKernels; }
#endif

}  // namespace shardwise::kernels::cpu
#endif
