#include "hub/http.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <exception>

#include <curl/curl.h>

#include "support/ascii.hpp"
#include "support/error.hpp"
#include "support/interruption.hpp"

namespace ck::hub {
namespace {

constexpr int max_redirects = 10;
constexpr size_t max_error_bytes = 4096;

constexpr std::array passing_failures{CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_RESOLVE_PROXY,
                                      CURLE_COULDNT_CONNECT,      CURLE_SSL_CONNECT_ERROR,
                                      CURLE_OPERATION_TIMEDOUT,   CURLE_SEND_ERROR,
                                      CURLE_RECV_ERROR,           CURLE_GOT_NOTHING,
                                      CURLE_PARTIAL_FILE,         CURLE_HTTP2,
                                      CURLE_HTTP2_STREAM};

/// One request and its response.
struct Exchange {
  CURL* curl;
  /// Null for HEAD.
  const HttpClient::Receiver* receive;
  Response response;
  /// Where a redirect leads.
  std::string location;
  /// An exception must not pass through libcurl.
  std::exception_ptr exception;

  void read_headers() {
    if (response.status != 0) return;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    curl_header* header = nullptr;
    while ((header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr) {
      const std::string_view value = header->value;
      // Some versions of libcurl give the line's end for an empty value.
      response.headers[in_lower_case(header->name)] = value.substr(0, value.find_first_of("\r\n"));
    }
  }

  bool take(std::string_view bytes) {
    read_headers();
    if (response.succeeded()) return (*receive)(response, bytes);
    response.error_body += bytes.substr(0, max_error_bytes - response.error_body.size());
    return response.status < 400 || response.error_body.size() < max_error_bytes;
  }

  static size_t on_body(char* data, size_t /*unit*/, size_t size, void* context) noexcept {
    auto& exchange = *static_cast<Exchange*>(context);
    try {
      return exchange.take({data, size}) ? size : 0;
    } catch (...) {
      exchange.exception = std::current_exception();
      return 0;
    }
  }

  // libcurl calls it at least once a second, also while a server says nothing.
  static int on_tick(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) noexcept {
    try {
      check_interruption();
      return 0;
    } catch (...) {
      static_cast<Exchange*>(context)->exception = std::current_exception();
      return 1;
    }
  }

  void perform() {
    std::array<char, CURL_ERROR_SIZE> detail{};
    curl_easy_setopt(curl, CURLOPT_NOBODY, receive == nullptr ? 1L : 0L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, this);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
    const CURLcode code = curl_easy_perform(curl);
    read_headers();
    const char* target = nullptr;
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &target);
    if (target != nullptr) location = target;
    curl_easy_reset(curl);
    if (exception) std::rethrow_exception(exception);
    if (code == CURLE_OK || response.status >= 400) return;
    response.failure = detail[0] != '\0' ? detail.data() : curl_easy_strerror(code);
    response.passing = std::ranges::find(passing_failures, code) != passing_failures.end();
  }
};

/// A wheel takes its libcurl to other distributions, where the file that it was built for is missing.
/// Null if that is in place, or no other is.
const char* other_ca_bundle() {
  constexpr std::array usual{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                             "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem",
                             "/etc/ssl/cert.pem"};
  const auto is_readable = [](const char* path) { return access(path, R_OK) == 0; };
  const char* built_for = curl_version_info(CURLVERSION_NOW)->cainfo;
  if (built_for == nullptr || is_readable(built_for)) return nullptr;
  const auto* found = std::ranges::find_if(usual, is_readable);
  return found == usual.end() ? nullptr : *found;
}

void apply(const HttpOptions& options, CURL* curl) {
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "ckernel");
  // Sizes and ranges must be those of the file itself.
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L * 1024);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 15L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, options.total_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, options.stall_seconds);
  if (const char* bundle = options.ca_bundle.empty() ? other_ca_bundle() : options.ca_bundle.c_str())
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
}

/// The scheme, host and port.
std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME) != CURLUE_OK) return url;
  std::string origin;
  for (const CURLUPart part : {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}) {
    char* text = nullptr;
    if (curl_url_get(parsed.get(), part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) return url;
    origin += fmt::format("{} ", text);
    curl_free(text);
  }
  return origin;
}

}  // namespace

std::string_view Response::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

std::optional<int64_t> Response::length() const {
  const std::string_view encoding = header("content-encoding");
  return encoding.empty() || encoding == "identity" ? leading_count(header("content-length")) : std::nullopt;
}

HttpClient::HttpClient(HttpOptions options)
    : options_(std::move(options)), handle_(curl_easy_init(), curl_easy_cleanup) {
  if (!handle_) fail("cannot start libcurl");
}

Response HttpClient::head(const std::string& url, const IsAnswer& is_answer) {
  return follow(url, "", nullptr, is_answer);
}

Response HttpClient::get(const std::string& url, int64_t offset, const Receiver& receive) {
  return follow(url, offset > 0 ? fmt::format("{}-", offset) : "", &receive,
                [](const Response&, bool) { return false; });
}

Response HttpClient::get_part(const std::string& url, int64_t offset, int64_t size, const Receiver& receive) {
  return follow(url, fmt::format("{}-{}", offset, offset + size - 1), &receive,
                [](const Response&, bool) { return false; });
}

Response HttpClient::follow(const std::string& url, const std::string& range, const Receiver* receive,
                            const IsAnswer& is_answer) {
  CURL* curl = handle_.get();
  const std::string home = origin_of(url);
  std::string next = url;
  for (int redirects = 0; redirects <= max_redirects; ++redirects) {
    apply(options_, curl);
    curl_easy_setopt(curl, CURLOPT_URL, next.c_str());
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, url.starts_with("http://") ? "http,https" : "https");
    if (!range.empty()) curl_easy_setopt(curl, CURLOPT_RANGE, range.c_str());
    if (!options_.token.empty() && origin_of(next) == home) {
      curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, options_.token.c_str());
    }
    Exchange exchange{curl, receive};
    exchange.perform();
    next = exchange.location;
    if (next.empty() || is_answer(exchange.response, origin_of(next) != home))
      return std::move(exchange.response);
  }
  return {.failure = fmt::format("there are more than {} redirects", max_redirects)};
}

std::string escape(std::string_view text) {
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!escaped) fail("the name '{:.40}' is too long", text);
  return escaped.get();
}

std::optional<int64_t> leading_count(std::string_view text) {
  int64_t count = -1;
  std::from_chars(text.data(), text.data() + text.size(), count);
  return count < 0 ? std::nullopt : std::optional(count);
}

std::optional<int64_t> seconds_until(std::string_view date) {
  const std::time_t then = curl_getdate(std::string(date).c_str(), nullptr);
  return then < 0 ? std::nullopt : std::optional<int64_t>(then - std::time(nullptr));
}

}  // namespace ck::hub
