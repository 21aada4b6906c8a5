#pragma once

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>

#include "chat/chat_template.hpp"
#include "language/tool_support.hpp"

namespace ck {

/// A chat that can still be changed. Its parts have the forms that templates read.
struct ChatDraft {
  boost::json::array messages;
  boost::json::array tools;
  boost::json::object arguments;

  Chat for_template(ToolPlace place) const;
};

/// As Python's json.dumps() lays it out.
std::string spaced_json(const boost::json::value& value);

}  // namespace ck
