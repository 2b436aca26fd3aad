// The process that owns text and requests, between clients and replicas.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "coordinator/api/limits.h"

namespace shardwise::coordinator {

struct ServedModel {
  std::string name;
  std::filesystem::path folder;  // For the tokenizer and the generation defaults.
  int32_t vocabulary_size = 0;
  int32_t context_length = 0;  // Already lowered by --max-context.
  uint64_t fingerprint = 0;    // A replica with another one is refused.
  int32_t source_length = 0;   // The longest input of the encoder; 0 if the model has none.
};

struct CoordinatorOptions {
  ServedModel model;
  std::string client_endpoint;  // tcp:// with port 0 picks a free port.
  std::string worker_endpoint;
  bool allow_remote = false;  // Whether the endpoints may be reachable from other machines.
  Limits limits;
  // Without one, requests give input_ids and no stop strings, and the text of every output is empty.
  bool load_tokenizer = true;
  // Both are called on the thread that runs the coordinator.
  std::function<void()> on_replica_ready;
  std::function<void(const std::string& reason)> on_replica_failed;
};

class Coordinator {
 public:
  // Binds both sockets and loads the tokenizer. Throws std::runtime_error, naming the cause.
  explicit Coordinator(CoordinatorOptions options);
  ~Coordinator();

  // The endpoints as really bound.
  [[nodiscard]] std::string client_endpoint() const;
  [[nodiscard]] std::string worker_endpoint() const;

  // Serves until drain() or abort() has taken effect, then tells the replicas to shut down.
  void run();

  // These two may be called from any thread.
  // Refuses new requests, and lets the accepted ones finish within the drain limit.
  void drain();
  // Ends every request with `unavailable` and this reason.
  void abort(const std::string& reason);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace shardwise::coordinator
