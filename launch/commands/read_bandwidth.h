// How fast this machine streams memory, which bounds how fast one stream can decode.
#pragma once

namespace shardwise::launch {

// Bytes per second, over the best of several passes through more memory than the caches hold.
double measure_read_bandwidth(int threads);

}  // namespace shardwise::launch
