#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace ck::hub {

struct HttpOptions {
  /// Goes to the scheme, host and port of the URL that is asked for, and follows no redirect elsewhere.
  std::string token;
  /// Empty for the system's certificates.
  std::string ca_bundle;
  long stall_seconds = 60;
};

struct Response {
  long status = 0;
  /// Why the exchange broke off. Empty if it did not, whatever the status.
  std::string failure;
  /// The server answered a request for the rest of a file with all of it. Nothing was received.
  bool range_ignored = false;
  /// By lower-case name, from the whole chain of redirects. The last value of each wins.
  std::map<std::string, std::string, std::less<>> headers;

  /// Empty if absent.
  std::string_view header(std::string_view name) const;
};

/// Follows redirects, and keeps connections open between requests.
class HttpClient {
 public:
  using Receiver = std::function<void(std::string_view bytes)>;

  explicit HttpClient(HttpOptions options);

  bool has_token() const { return !options_.token.empty(); }
  Response head(const std::string& url);
  /// `receive` gets the body from `offset` on, unless the status is an error.
  Response get(const std::string& url, int64_t offset, const Receiver& receive);

 private:
  Response perform(const std::string& url, int64_t offset, const Receiver* receive);

  HttpOptions options_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

/// Percent-encodes one part of a URL's path.
std::string escape(std::string_view text);

}  // namespace ck::hub
