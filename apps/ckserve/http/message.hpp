#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ck::http {

struct Request {
  /// HEAD comes as GET. Both are empty if the request's first line could not be read.
  std::string method;
  std::string target;
  /// By their names in lower case. The values of a repeated one are joined by commas.
  std::map<std::string, std::string, std::less<>> headers;

  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  std::optional<std::string_view> header(std::string_view name) const {
    const auto found = headers.find(name);
    if (found == headers.end()) return std::nullopt;
    return found->second;
  }
};

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Response {
  int status = 200;
  /// Without those that frame the body or concern the connection.
  Headers headers;
  std::string body;
};

}  // namespace ck::http
