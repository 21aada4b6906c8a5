#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace ck::conformance {

/// Runs `work` in a child process and returns its short answer. An Error, a crash, an exit or five
/// minutes of CPU time in the child become an Error here.
std::string isolated(const std::function<std::string()>& work);

/// In the child: what it is about to do. A failure's message starts with the latest.
void note_activity(std::string_view activity);

}  // namespace ck::conformance
