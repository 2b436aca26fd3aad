// One model's files on the hub.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "launch/hub/http.h"
#include "launch/hub/hub_settings.h"

namespace shardwise::launch {

// The commit and the etag are safe to use in paths.
struct RemoteFile {
  std::string name;
  std::string commit;
  std::string etag;
  uint64_t size = 0;
};

// Each call is one attempt: it throws TransientError where another may succeed.
class RemoteRepository {
 public:
  RemoteRepository(HubSettings settings, std::string name);

  // Nothing if the repository lacks the file.
  std::optional<RemoteFile> describe(const std::string& revision, const std::string& file);

  // Gives consecutive pieces to `receive`, from `offset` or, if the server cannot resume, from 0.
  void read(const RemoteFile& file, uint64_t offset,
            const std::function<void(uint64_t position, std::string_view bytes)>& receive);

 private:
  [[nodiscard]] std::string url_of(const std::string& revision, std::string_view file) const;
  HttpResponse send_following_redirects(HttpRequest request);
  [[noreturn]] void throw_refusal(const HttpResponse& response, const std::string& revision,
                                  const std::string& file) const;

  HubSettings settings_;
  std::string name_;
  HttpSession session_;
};

}  // namespace shardwise::launch
