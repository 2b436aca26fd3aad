#include "worker/model/families/rotary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "worker/model/families/fields.h"

namespace shardwise::worker {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// Every scaling blends each frequency with itself divided by `factor`; they differ in how much.
float slowed(float frequency, double factor, double share) {
  return static_cast<float>(frequency * (1 - share) + frequency / factor * share);
}

void scale_llama3(const JsonObject& rope, double trained_positions, RotaryPositions& positions) {
  const double low = rope.positive_number("low_freq_factor");
  const double high = rope.positive_number("high_freq_factor");
  if (high < low) rope.reject("high_freq_factor", "must not be below 'low_freq_factor'");
  for (float& frequency : positions.frequencies) {
    const double turns = trained_positions * frequency / kTurn;
    const double share = turns >= high ? 0 : turns <= low ? 1 : (high - turns) / (high - low);
    frequency = slowed(frequency, rope.positive_number("factor"), share);
  }
}

double yarn_attention_factor(const JsonObject& rope, double factor) {
  const auto growth = [&](double weight) { return factor <= 1 ? 1 : 0.1 * weight * std::log(factor) + 1; };
  const double weight = rope.number("mscale", 0);
  const double common_weight = rope.number("mscale_all_dim", 0);
  return rope.positive_number("attention_factor", weight != 0 && common_weight != 0
                                                      ? growth(weight) / growth(common_weight)
                                                      : growth(1));
}

void scale_yarn(const JsonObject& rope, double theta, double trained_positions, double factor,
                RotaryPositions& positions) {
  const auto pairs = static_cast<double>(positions.frequencies.size());
  // The index of the frequency that turns so many times over the trained context.
  const auto index_turning = [&](std::string_view key, double fallback) {
    const double turns = rope.number(key, 0) == 0 ? fallback : rope.positive_number(key);
    return pairs * std::log(trained_positions / (turns * kTurn)) / std::log(theta);
  };
  const bool whole = rope.flag("truncate", true);
  const double fast = index_turning("beta_fast", 32);
  const double slow = index_turning("beta_slow", 1);
  const double low = std::max(whole ? std::floor(fast) : fast, 0.0);
  const double high = std::min(whole ? std::ceil(slow) : slow, 2 * pairs - 1);
  for (size_t index = 0; index < positions.frequencies.size(); ++index) {
    const double ramp = (static_cast<double>(index) - low) / (high == low ? 0.001 : high - low);
    positions.frequencies[index] = slowed(positions.frequencies[index], factor, std::clamp(ramp, 0.0, 1.0));
  }
  positions.scale = static_cast<float>(yarn_attention_factor(rope, factor));
}

}  // namespace

ScaledRotary read_rotary(const JsonObject& config, int32_t head_size, int32_t stated_positions) {
  const bool old_form = !config.object("rope_scaling").keys().empty();
  const JsonObject rope = config.object(old_form ? "rope_scaling" : "rope_parameters");
  for (const char* layer_type : {"full_attention", "sliding_attention"}) {
    if (rope.has(layer_type))
      rope.reject(layer_type, "gives some layers their own RoPE, which is not supported");
  }
  if (rope.number("partial_rotary_factor", config.number("partial_rotary_factor", 1)) != 1) {
    config.reject("partial_rotary_factor", "is not supported");
  }
  const double usual_theta = config.object("rope_parameters").number("rope_theta", 10000);
  const double theta = rope.positive_number("rope_theta", config.number("rope_theta", usual_theta));
  const double trained_positions = config.positive_number(
      "original_max_position_embeddings", rope.number("original_max_position_embeddings", stated_positions));

  RotaryPositions positions;
  for (int32_t index = 0; index < head_size; index += 2) {
    const float exponent = static_cast<float>(index) / static_cast<float>(head_size);
    positions.frequencies.push_back(1 / std::pow(static_cast<float>(theta), exponent));
  }

  double reach = stated_positions;
  const std::string type = rope.text("rope_type", rope.text("type", "default"));
  if (type == "linear") {
    const double factor = rope.positive_number("factor");
    for (float& frequency : positions.frequencies) frequency = slowed(frequency, factor, 1);
    reach = trained_positions * factor;
  } else if (type == "llama3") {
    scale_llama3(rope, trained_positions, positions);
  } else if (type == "yarn") {
    const double factor = rope.positive_number("factor", stated_positions / trained_positions);
    scale_yarn(rope, theta, trained_positions, factor, positions);
    reach = trained_positions * factor;
  } else if (type != "default") {
    rope.reject("rope_type",
                fmt::format("is '{}'; those supported are default, linear, llama3 and yarn", type));
  }
  return {positions, static_cast<int32_t>(std::clamp<double>(reach, stated_positions, kMostTokens))};
}

}  // namespace shardwise::worker
