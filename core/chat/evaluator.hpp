#pragma once

#include <ctime>

#include "chat/syntax.hpp"

namespace ck::jinja {

using Variables = std::map<std::string_view, Value>;

/// `now` is the time for strftime_now. Throws SourceError.
Text render(const Block& root, const Variables& globals, std::time_t now);

}  // namespace ck::jinja
