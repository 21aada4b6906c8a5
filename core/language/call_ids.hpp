#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "language/reply_formats.hpp"

namespace ck {

/// The same for the same number.
std::string new_call_id(const CallFormat& format, uint64_t number);
/// An id that a client has given, as the format's templates want it.
std::string call_id_for(const CallFormat& format, std::string_view id);

}  // namespace ck
