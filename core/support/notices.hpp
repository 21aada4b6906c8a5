// The core prints nothing. What it has to say goes to the program's handlers, if it has set any.
#pragma once

#include <functional>
#include <string>

#include "support/error.hpp"
#include "support/progress.hpp"

namespace ck {

/// Each may be null. They are called by one thread at a time.
struct NoticeHandlers {
  /// Gets the lines of notify() and warn().
  std::function<void(const std::string& line, Remedy remedy)> on_notice;
  std::function<void(const ProgressReport&)> on_progress;
};

void set_notice_handlers(NoticeHandlers handlers);
/// For the calling thread's work, each of these that is not null takes the place of the program's.
void set_thread_notice_handlers(NoticeHandlers handlers);

}  // namespace ck
