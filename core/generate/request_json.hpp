// Requests and their results as JSON, with OpenAI's names: see docs/commands.md.
#pragma once

#include <boost/json/object.hpp>

#include "generate/request.hpp"
#include "support/json.hpp"

namespace ck {

inline constexpr int64_t max_request_bytes = 64'000'000;

/// Of an object in the form of OpenAI's chats or completions, or of a bare list of messages. Its settings are
/// laid over `defaults`. A parameter of OpenAI's or of another engine's that would change the answer, and is
/// not implemented, is refused. Any other key is the caller's own.
/// All refusals but those of check_request() come from here, as a JsonError with the key at fault.
/// Any thread may call it.
PreparedRequest read_request(const Json& request, const Language& language, RequestSettings defaults = {});

/// The same for a prompt of token ids that has no settings of its own.
PreparedRequest prepare_request(std::vector<TokenId> tokens, const Language& language,
                                RequestSettings settings);

/// Of a request that has ended without an error.
boost::json::object to_json(const Generation& result);
boost::json::object error_to_json(std::string_view message);

}  // namespace ck
