// The commands' words for what the core reports: their options, and a progress bar.
#pragma once

#include <string>

#include "support/error.hpp"

namespace ck::cli {

/// From now on, notices and progress go to standard error.
void show_notices();

/// The error's message, and the options that would mend it.
std::string message_of(const Error& error);

}  // namespace ck::cli
