// Address space, filled lazily so that memory which no kernel touches costs nothing. All but the last two
// take whole pages.
#pragma once

#include <cstddef>

namespace shardwise::emulator {

size_t page_bytes();

// Inaccessible, as is a page on either side. It is never given back, so a stale pointer stays invalid.
std::byte* reserve_pages(size_t bytes);

void map_zeros(std::byte* pages, size_t bytes);
// Bytes of 0xFF: NaN in every floating-point type, and -1 as an integer.
void map_poison(std::byte* pages, size_t bytes);
void discard_pages(std::byte* pages, size_t bytes);
void set_accessible(std::byte* pages, size_t bytes, bool accessible);

void fill(std::byte* start, int value, size_t bytes);
bool is_mapped(const void* address);

}  // namespace shardwise::emulator
