#include "support/notices.hpp"

#include <mutex>

#include "support/interruption.hpp"

namespace ck {
namespace {

struct Listener {
  // Recursive, as a handler may do work that warns.
  std::recursive_mutex mutex;
  NoticeHandlers handlers;
};

// Never destroyed: other threads may still report as the process ends.
Listener& listener() {
  static auto* const only = new Listener;
  return *only;
}

thread_local NoticeHandlers thread_handlers;

// It calls a copy, as a handler may set another.
template <class Handler>
void hand_to(Handler NoticeHandlers::* kind, const auto&... arguments) {
  if (const Handler own = thread_handlers.*kind) return own(arguments...);
  const std::lock_guard lock(listener().mutex);
  if (const Handler shared = listener().handlers.*kind) shared(arguments...);
}

}  // namespace

void set_notice_handlers(NoticeHandlers handlers) {
  const std::lock_guard lock(listener().mutex);
  listener().handlers = std::move(handlers);
}

void set_thread_notice_handlers(NoticeHandlers handlers) { thread_handlers = std::move(handlers); }

void notify(const std::string& line, Remedy remedy) { hand_to(&NoticeHandlers::on_notice, line, remedy); }

void Progress::send(std::string_view note, bool ended) const {
  hand_to(&NoticeHandlers::on_progress,
          ProgressReport{.label = label_,
                         .unit = unit_,
                         .total = total_,
                         .done_before = done_before_,
                         .done = done_,
                         .seconds = std::chrono::duration<double>(Clock::now() - start_).count(),
                         .note = note,
                         .ended = ended});
  if (!ended) check_interruption();
}

}  // namespace ck
