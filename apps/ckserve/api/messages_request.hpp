#pragma once

#include "http_api/translation.hpp"

namespace ck::http_api {

/// Of a request to Anthropic's /v1/messages.
Translation translate_messages(const Json& body);
/// Its clients expect thinking blocks only if they have asked for them.
bool asks_for_thinking(const Json& body);

}  // namespace ck::http_api
