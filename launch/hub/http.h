// Single HTTP exchanges over libcurl, which reuses their connections.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace shardwise::launch {

// A failure that a later attempt may not meet.
struct TransientError : std::runtime_error {
  explicit TransientError(const std::string& message, std::chrono::seconds retry_after = {})
      : std::runtime_error(message), retry_after(retry_after) {}
  std::chrono::seconds retry_after;
};

struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string> headers;  // By lower-case name.
  std::string redirect;                        // An absolute URL, or empty.

  [[nodiscard]] bool succeeded() const { return status / 100 == 2; }
  // Empty if absent.
  [[nodiscard]] std::string header(const std::string& name) const;
};

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;
  std::chrono::seconds timeout{};  // To connect, and then without a byte received.
  // Takes the pieces of a successful body, and may throw. Without it, the request is a HEAD.
  std::function<void(const HttpResponse&, std::string_view)> on_body;
};

class HttpSession {
 public:
  explicit HttpSession(std::string certificates) : certificates_(std::move(certificates)) {}

  // Follows no redirect. Throws TransientError if no whole answer comes.
  HttpResponse send(const HttpRequest& request);

 private:
  std::string certificates_;
  std::unique_ptr<void, void (*)(void*)> handle_{nullptr, nullptr};
};

// "https://host:443". Throws unless the URL is HTTP or HTTPS.
std::string origin_of(const std::string& url);

std::string escape_url_segment(std::string_view text);

}  // namespace shardwise::launch
