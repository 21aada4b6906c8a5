// For the templates that would leave a chat's earlier calls out.
#pragma once

#include <string>
#include <string_view>

#include <boost/json/array.hpp>

#include "chat/chat_template.hpp"
#include "language/reply_formats.hpp"

namespace ck {

/// The calls as the model would have written them. What is the format's own stands between two of `fence`.
std::string write_calls(const CallFormat& format, const boost::json::array& calls, std::string_view fence);

/// Takes the fences out, and lets what stood between them count as the template's, with its special tokens.
RenderedChat without_fences(const RenderedChat& chat, std::string_view fence);

}  // namespace ck
