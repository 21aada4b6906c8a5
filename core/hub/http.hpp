#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ck::hub {

struct HttpOptions {
  /// Goes to the scheme, host and port of the URL that is asked for, and follows no redirect elsewhere.
  std::string token;
  /// Empty for the system's certificates.
  std::string ca_bundle;
  long stall_seconds = 60;
  /// For the whole of a request. 0 is no limit.
  long total_seconds = 0;
};

struct Response {
  long status = 0;
  /// Why the exchange broke off. Empty if it did not, whatever the status.
  std::string failure;
  /// The failure is of a kind that may pass, unlike a bad certificate.
  bool passing = false;
  /// By lower-case name, of the last response alone.
  std::map<std::string, std::string, std::less<>> headers;
  /// The start of the body, if the status is not one of success.
  std::string error_body;

  bool succeeded() const { return failure.empty() && status / 100 == 2; }
  /// Empty if absent.
  std::string_view header(std::string_view name) const;
  /// The Content-Length, if that is the length of the body as it is received.
  std::optional<int64_t> length() const;
};

/// Keeps connections open between requests.
class HttpClient {
 public:
  /// `response` has the status and the headers. Returning false ends the transfer.
  using Receiver = std::function<bool(const Response& response, std::string_view bytes)>;
  /// Whether a redirect is itself the answer. `elsewhere`: it leads to another scheme, host or port.
  using IsAnswer = std::function<bool(const Response& redirect, bool elsewhere)>;

  explicit HttpClient(HttpOptions options);

  HttpOptions& options() { return options_; }
  Response head(const std::string& url, const IsAnswer& is_answer);
  /// Asks for the bytes from `offset` on. `receive` gets the body, if the status is one of success.
  Response get(const std::string& url, int64_t offset, const Receiver& receive);
  /// Asks for `size` bytes. A server may send more, or start at 0.
  Response get_part(const std::string& url, int64_t offset, int64_t size, const Receiver& receive);

 private:
  /// `range` is such as "5-9", or empty for the whole.
  Response follow(const std::string& url, const std::string& range, const Receiver* receive,
                  const IsAnswer& is_answer);

  HttpOptions options_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

/// Percent-encodes one part of a URL's path.
std::string escape(std::string_view text);
/// The number that `text` starts with, unless it is negative.
std::optional<int64_t> leading_count(std::string_view text);
/// How far ahead the date in a header lies.
std::optional<int64_t> seconds_until(std::string_view date);

}  // namespace ck::hub
