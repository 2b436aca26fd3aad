#include "launch/hub/remote_repository.h"

#include <fmt/format.h>

#include <charconv>

#include "launch/hub/names.h"

namespace shardwise::launch {
namespace {

constexpr int kMostRedirects = 10;

std::optional<uint64_t> leading_number(std::string_view text) {
  uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

// The hub describes a large file in the same answer that sends its reader to a file server.
bool describes_linked_file(const HttpResponse& response) {
  return !response.redirect.empty() && !response.header("x-repo-commit").empty() &&
         !response.header("x-linked-etag").empty() && !response.header("x-linked-size").empty();
}

std::string etag_of(const HttpResponse& response) {
  std::string etag = response.header("x-linked-etag");
  if (etag.empty()) etag = response.header("etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

// Where the body starts in the file. A server that cannot resume answers 200, with all of it.
uint64_t body_position(const HttpResponse& response) {
  if (response.status != 206) return 0;
  const std::string range = response.header("content-range");  // "bytes 100-199/200"
  const auto position = leading_number(range.substr(range.find(' ') + 1));
  if (!position) throw std::runtime_error("the hub sent part of a file without a valid Content-Range");
  return *position;
}

}  // namespace

RemoteRepository::RemoteRepository(HubSettings settings, std::string name)
    : settings_(std::move(settings)), name_(std::move(name)), session_(settings_.certificates) {}

std::optional<RemoteFile> RemoteRepository::describe(const std::string& revision, const std::string& file) {
  const HttpResponse response =
      send_following_redirects({.url = url_of(revision, file), .timeout = settings_.metadata_timeout});
  // Mirrors send no error code.
  const std::string code = response.header("x-error-code");
  if (response.status == 404 && (code.empty() || code == "EntryNotFound")) return std::nullopt;
  if (!response.succeeded() && !describes_linked_file(response)) throw_refusal(response, revision, file);

  const std::string commit = is_sha1(revision) ? revision : response.header("x-repo-commit");
  const std::string etag = etag_of(response);
  auto size = leading_number(response.header("x-linked-size"));
  if (!size && response.succeeded()) size = leading_number(response.header("content-length"));
  if (!is_sha1(commit) || !is_etag(etag) || !size) {
    throw std::runtime_error(
        fmt::format("{} gave no valid commit, etag and size for {} of {}; is it a model hub?",
                    origin_of(settings_.endpoint), file, name_));
  }
  return RemoteFile{.name = file, .commit = commit, .etag = etag, .size = *size};
}

void RemoteRepository::read(const RemoteFile& file, uint64_t offset,
                            const std::function<void(uint64_t, std::string_view)>& receive) {
  HttpRequest request{.url = url_of(file.commit, file.name), .timeout = settings_.download_timeout};
  if (offset > 0) request.headers.push_back(fmt::format("Range: bytes={}-", offset));
  std::optional<uint64_t> position;
  request.on_body = [&](const HttpResponse& response, std::string_view bytes) {
    if (!position) position = body_position(response);
    receive(*position, bytes);
    *position += bytes.size();
  };
  const HttpResponse response = send_following_redirects(std::move(request));
  if (!response.succeeded()) throw_refusal(response, file.commit, file.name);
}

std::string RemoteRepository::url_of(const std::string& revision, std::string_view file) const {
  std::string url = fmt::format("{}/{}/resolve/{}", settings_.endpoint, name_, escape_url_segment(revision));
  for (const auto& part : std::filesystem::path(file)) url += "/" + escape_url_segment(part.string());
  return url;
}

HttpResponse RemoteRepository::send_following_redirects(HttpRequest request) {
  request.headers.emplace_back("Accept-Encoding: identity");
  request.headers.emplace_back("User-Agent: shardwise/" SHARDWISE_VERSION);
  const std::string authorization = "Authorization: Bearer " + settings_.token;
  if (!settings_.token.empty()) request.headers.push_back(authorization);

  const std::string hub = origin_of(settings_.endpoint);
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    HttpResponse response = session_.send(request);
    if (response.redirect.empty() || (!request.on_body && describes_linked_file(response))) return response;
    request.url = response.redirect;
    if (origin_of(request.url) != hub) std::erase(request.headers, authorization);
  }
  throw std::runtime_error(fmt::format("{} redirected more than {} times", hub, kMostRedirects));
}

void RemoteRepository::throw_refusal(const HttpResponse& response, const std::string& revision,
                                     const std::string& file) const {
  const std::string code = response.header("x-error-code");
  const char* const advice =
      settings_.token.empty() ? "set HF_TOKEN to an access token" : "check that your token may read it";
  if (code == "GatedRepo") {
    throw std::runtime_error(
        fmt::format("{} is gated: accept its terms on its page on the hub, and {}", name_, advice));
  }
  if (code == "RevisionNotFound") {
    throw std::runtime_error(fmt::format("{} has no revision '{}'", name_, revision));
  }
  if (code == "RepoNotFound" || response.status == 401) {
    throw std::runtime_error(fmt::format(
        "model '{}' not found: it is neither a folder nor on the hub. If it is private, {}", name_, advice));
  }
  const std::string message =
      fmt::format("the hub answered HTTP {} for {} of {}", response.status, file, name_);
  if (response.status == 408 || response.status == 429 || response.status >= 500) {
    const uint64_t seconds = leading_number(response.header("retry-after")).value_or(0);
    throw TransientError(message, std::chrono::seconds(std::min<uint64_t>(seconds, 60)));
  }
  throw std::runtime_error(message);
}

}  // namespace shardwise::launch
