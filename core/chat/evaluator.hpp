#pragma once

#include <ctime>

#include "chat/scope.hpp"

namespace ck::jinja {

/// `now` is the time for strftime_now. Throws SourceError.
Text render(const Block& root, const Variables& globals, std::time_t now);

}  // namespace ck::jinja
