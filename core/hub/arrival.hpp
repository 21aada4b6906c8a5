// One file on its way to the disk, over as many requests as it takes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "hub/http.hpp"
#include "support/descriptor.hpp"

namespace ck::hub {

/// Where a body lies in its file, as far as the headers tell.
struct Placement {
  std::optional<int64_t> start;
  std::optional<int64_t> total;
};

Placement placement_of(const Response& response);

/// A response that is not the file, such as a proxy's login page, leaves what has arrived as it was.
class Arrival {
 public:
  Arrival(std::string file, std::optional<int64_t> size, GrowingFile& partial);

  /// Asks for the rest, and appends what comes.
  Response request(HttpClient& http, const std::string& url);
  bool is_complete() const { return size_ == partial_.size(); }
  /// Why the last response, whose status was one of success, did not complete the file.
  const std::string& fault() const { return fault_; }
  /// Such as "10 of 20 bytes".
  std::string extent() const;

 private:
  /// Looks at the headers and the first bytes, and cuts `partial_` to where the body belongs.
  bool accept(const Response& response, std::string_view start);

  std::string file_;
  std::optional<int64_t> size_;
  GrowingFile& partial_;
  std::string fault_;
};

}  // namespace ck::hub
