#pragma once

#include <string>

#include <boost/json/object.hpp>

#include "support/json.hpp"

namespace ck {

/// A text, or a list of parts that are texts.
std::string plain_content(const Json& content);

/// One of OpenAI's messages as templates want it: its content is a text, and the arguments of its calls are
/// objects. It has `tool_calls` only if there are any, and its reasoning is `reasoning_content`.
boost::json::object read_message(const Json& message);

}  // namespace ck
