#include "launch/hub/hub_settings.h"

#include <pwd.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace shardwise::launch {
namespace {

namespace fs = std::filesystem;

// The first of these variables that is set and not empty.
std::string variable(std::initializer_list<const char*> names, const std::string& fallback = "") {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return fallback;
}

bool is_on(const char* name) {
  const std::string value = variable({name});
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"},
                             [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; });
}

std::string home_folder() {
  if (std::string home = variable({"HOME"}); !home.empty()) return home;
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_dir : ".";
}

fs::path path_variable(std::initializer_list<const char*> names, const fs::path& fallback) {
  const std::string path = variable(names, fallback);
  return path == "~" || path.starts_with("~/") ? home_folder() + path.substr(1) : path;
}

std::chrono::seconds timeout_variable(const char* name, std::chrono::seconds fallback) {
  // libcurl refuses a time-out whose milliseconds overflow an int.
  constexpr long long kLongest = 24LL * 60 * 60;
  const long long seconds = std::strtoll(variable({name}).c_str(), nullptr, 10);
  return seconds > 0 ? std::chrono::seconds(std::min(seconds, kLongest)) : fallback;
}

// Taking one word trims the token, and keeps line breaks out of the header that carries it.
std::string read_token(const fs::path& home) {
  std::string token;
  std::istringstream(variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})) >> token;
  if (token.empty()) std::ifstream(path_variable({"HF_TOKEN_PATH"}, home / "token")) >> token;
  return token;
}

}  // namespace

HubSettings HubSettings::from_environment() {
  const fs::path home =
      path_variable({"HF_HOME"}, path_variable({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
  HubSettings settings;
  settings.cache = fs::absolute(path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"));
  settings.endpoint = variable({"HF_ENDPOINT"}, "https://huggingface.co");
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  if (!is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) settings.token = read_token(home);
  settings.certificates = variable({"SSL_CERT_FILE"});
  settings.offline = is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE");
  settings.show_progress = !is_on("HF_HUB_DISABLE_PROGRESS_BARS");
  settings.metadata_timeout = timeout_variable("HF_HUB_ETAG_TIMEOUT", settings.metadata_timeout);
  settings.download_timeout = timeout_variable("HF_HUB_DOWNLOAD_TIMEOUT", settings.download_timeout);
  return settings;
}

}  // namespace shardwise::launch
