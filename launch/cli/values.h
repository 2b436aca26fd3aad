// The values that options take. Each function throws std::invalid_argument, saying what it expected.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace shardwise::launch {

int64_t parse_integer(std::string_view text);
int64_t parse_count(std::string_view text, int64_t most = INT32_MAX);  // From 1.
double parse_number(std::string_view text);                            // Finite.
double parse_positive(std::string_view text, double most);
std::vector<int32_t> parse_indices(std::string_view text);  // "0,2": from 0, each at most once.

// Both return `text`.
std::string parse_choice(const std::string& text, std::initializer_list<std::string_view> choices);
std::string parse_endpoint(const std::string& text);

}  // namespace shardwise::launch
