#pragma once

#include <string>
#include <utility>

#include "support/error.hpp"

namespace ck {

/// What Json::reject() throws.
class JsonError : public Error {
 public:
  JsonError(const std::string& message, Remedy remedy, std::string at, std::string why)
      : Error(message, remedy), place(std::move(at)), cause(std::move(why)) {}

  /// Such as `messages[1].role`. Empty for the whole document.
  std::string place;
  /// The message without the origin and the place.
  std::string cause;
};

}  // namespace ck
