// The order in which blocks, warps and lanes take their turns.
#pragma once

#include <algorithm>
#include <numeric>
#include <random>
#include <span>
#include <string>

namespace shardwise::emulator {

class Order {
 public:
  // Keeps its place in a shuffle unless the name is new.
  void choose(const std::string& name) {
    if (name == name_) return;
    name_ = name;
    reversed_ = name == "reverse";
    shuffled_ = !reversed_ && name != "forward";
    if (shuffled_) random_.seed(std::mt19937(std::stoul(name))());
  }

  // Fills `turns` with the numbers below its size.
  void deal(std::span<int> turns) {
    std::iota(turns.begin(), turns.end(), 0);
    if (reversed_) std::reverse(turns.begin(), turns.end());
    if (shuffled_) std::shuffle(turns.begin(), turns.end(), random_);
  }

 private:
  std::string name_;
  bool reversed_ = false;
  bool shuffled_ = false;
  std::minstd_rand random_;
};

}  // namespace shardwise::emulator
