// What may be sent to a terminal.
#pragma once

#include <string>
#include <string_view>

namespace ck::cli {

/// The text as it is to be written to that file descriptor. Models and their files come from strangers, so at
/// a terminal every control character but newline and tab is spelled out, as JSON would, and CR is left out.
std::string shown_on(int descriptor, std::string_view text);

/// Whether it is a terminal, and not a dumb one.
bool understands_escapes(int descriptor);

}  // namespace ck::cli
