// Who may call the server. docs/serving.md gives the rules.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "http/message.hpp"

namespace ck::serve {

class Access {
 public:
  /// With any, a client must send one.
  std::vector<std::string> keys;
  /// Whether the server listens on loopback alone, and the name by which it was told where.
  bool is_loopback = true;
  std::string own_name;

  /// Both take "*" for any, and fail on what could match no request.
  void allow_host(std::string_view name);
  void allow_origin(std::string_view url);

  /// A page can give its own name this machine's address, so a name is trusted only if it is known.
  bool accepts_host(const http::Request& request) const;
  /// Only browsers send an Origin, so a request without one passes.
  bool accepts_origin(const http::Request& request) const;
  bool accepts_key(const http::Request& request) const;

 private:
  std::set<std::string, std::less<>> hosts_;
  std::set<std::string, std::less<>> origins_;
};

}  // namespace ck::serve
