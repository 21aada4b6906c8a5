#pragma once

#include "chat/syntax.hpp"

namespace ck::jinja {

/// `source` has its line breaks normalised. Throws SourceError.
Block parse(std::string_view source);

}  // namespace ck::jinja
