#pragma once

#include <map>
#include <string>

#include "http_api/translation.hpp"

namespace ck::http_api {

/// A request to OpenAI's /v1/responses.
struct ResponsesRequest {
  struct Member {
    std::string name_space, name;
  };

  explicit ResponsesRequest(const Json& body);

  Translation translation;
  /// The keys that a response repeats. Its tools are those that the model is told of.
  json::object repeated;
  /// The functions that lie in a namespace, by the name that the model knows.
  std::map<std::string, Member> members;
};

}  // namespace ck::http_api
