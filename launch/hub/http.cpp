#include "launch/hub/http.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <array>
#include <cctype>
#include <exception>

namespace shardwise::launch {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

struct Exchange {
  CURL* handle;
  const HttpRequest& request;
  HttpResponse response;
  std::exception_ptr failure;  // Exceptions must not cross libcurl.
};

size_t receive_header(char* data, size_t /*one*/, size_t size, void* context) {
  Exchange& exchange = *static_cast<Exchange*>(context);
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) {
    exchange.response = {};  // A proxy's answer may have come first.
    curl_easy_getinfo(exchange.handle, CURLINFO_RESPONSE_CODE, &exchange.response.status);
  } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    std::string name(line.substr(0, colon));
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    std::string value(line.substr(colon + 1));
    value.erase(value.find_last_not_of(" \t\r\n") + 1);
    value.erase(0, value.find_first_not_of(" \t"));
    exchange.response.headers[name] = value;
  }
  return size;
}

size_t receive_body(char* data, size_t /*one*/, size_t size, void* context) {
  Exchange& exchange = *static_cast<Exchange*>(context);
  try {
    if (exchange.response.succeeded()) exchange.request.on_body(exchange.response, {data, size});
    return size;
  } catch (...) {
    exchange.failure = std::current_exception();
    return 0;
  }
}

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string() : found->second;
}

HttpResponse HttpSession::send(const HttpRequest& request) {
  // Made on first use, so that a start from the cache does not pay for setting up TLS.
  if (!handle_) handle_ = {curl_easy_init(), curl_easy_cleanup};
  if (!handle_) throw std::runtime_error("cannot start libcurl");
  CURL* const handle = handle_.get();

  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : request.headers) {
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  }
  Exchange exchange{.handle = handle, .request = request};
  std::array<char, CURL_ERROR_SIZE> error{};
  const long timeout = request.timeout.count();

  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_NOBODY, request.on_body ? 0L : 1L);
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, 512L << 10);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, timeout);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, timeout);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, error.data());
  curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_header);
  curl_easy_setopt(handle, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &exchange);
  if (!certificates_.empty()) curl_easy_setopt(handle, CURLOPT_CAINFO, certificates_.c_str());

  const CURLcode result = curl_easy_perform(handle);
  const char* redirect = nullptr;
  curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) exchange.response.redirect = redirect;
  curl_easy_reset(handle);  // Forgets the pointers into this frame, and keeps the connection.

  if (exchange.failure) std::rethrow_exception(exchange.failure);
  if (result != CURLE_OK) {
    // Only the origin is named, because the rest of a signed URL is a credential.
    throw TransientError(fmt::format("the connection to {} failed: {}", origin_of(request.url),
                                     error[0] != '\0' ? error.data() : curl_easy_strerror(result)));
  }
  return std::move(exchange.response);
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const CurlText owner(text, curl_free);
    return std::string(text != nullptr ? text : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") {
    throw std::runtime_error(fmt::format("'{}' is not an http:// or https:// address; check HF_ENDPOINT",
                                         url.substr(0, url.find('?'))));
  }
  return fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT));
}

std::string escape_url_segment(std::string_view text) {
  return CurlText(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free).get();
}

}  // namespace shardwise::launch
