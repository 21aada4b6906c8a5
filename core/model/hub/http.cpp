#include "model/hub/http.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <exception>

#include <curl/curl.h>

#include "support/error.hpp"

namespace ck::hub {
namespace {

struct Transfer {
  const HttpClient::Receiver* receive;
  /// An exception must not pass through libcurl.
  std::exception_ptr exception;
};

size_t on_body(char* data, size_t /*unit*/, size_t size, void* context) noexcept {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    (*transfer.receive)({data, size});
    return size;
  } catch (...) {
    transfer.exception = std::current_exception();
    return 0;
  }
}

void collect_headers(CURL* curl, Response& response) {
  long redirects = 0;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_COUNT, &redirects);
  for (int request = 0; request <= redirects; ++request) {
    // A redirect's own length says nothing of the file.
    response.headers.erase("content-length");
    curl_header* header = nullptr;
    while ((header = curl_easy_nextheader(curl, CURLH_HEADER, request, header)) != nullptr) {
      std::string name = header->name;
      std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
      response.headers[name] = header->value;
    }
  }
}

void apply(const HttpOptions& options, CURL* curl) {
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "ckernel");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L * 1024);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 15L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, options.stall_seconds);
  if (!options.ca_bundle.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, options.ca_bundle.c_str());
  if (!options.token.empty()) {
    // libcurl drops credentials on a redirect to another scheme, host or port.
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, options.token.c_str());
  }
}

}  // namespace

std::string_view Response::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpClient::HttpClient(HttpOptions options)
    : options_(std::move(options)), handle_(curl_easy_init(), curl_easy_cleanup) {
  if (!handle_) fail("cannot start libcurl");
}

Response HttpClient::head(const std::string& url) { return perform(url, 0, nullptr); }

Response HttpClient::get(const std::string& url, int64_t offset, const Receiver& receive) {
  return perform(url, offset, &receive);
}

Response HttpClient::perform(const std::string& url, int64_t offset, const Receiver* receive) {
  CURL* curl = handle_.get();
  Transfer transfer{receive};
  std::array<char, CURL_ERROR_SIZE> detail{};
  apply(options_, curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, url.starts_with("http://") ? "http,https" : "https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_NOBODY, receive == nullptr ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, receive == nullptr ? 0L : 1L);
  curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, curl_off_t{offset});
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  const CURLcode code = curl_easy_perform(curl);

  Response response;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  collect_headers(curl, response);
  curl_easy_reset(curl);
  if (transfer.exception) std::rethrow_exception(transfer.exception);
  response.range_ignored = code == CURLE_RANGE_ERROR;
  if (code != CURLE_OK && code != CURLE_HTTP_RETURNED_ERROR) {
    response.failure = detail[0] != '\0' ? detail.data() : curl_easy_strerror(code);
  }
  return response;
}

std::string escape(std::string_view text) {
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!escaped) fail("the name '{:.40}' is too long", text);
  return escaped.get();
}

}  // namespace ck::hub
