#include "support/notices.hpp"

#include <mutex>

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

}  // namespace

void set_notice_handlers(NoticeHandlers handlers) {
  const std::lock_guard lock(listener().mutex);
  listener().handlers = std::move(handlers);
}

void notify(const std::string& line, Remedy remedy) {
  const std::lock_guard lock(listener().mutex);
  // A copy, as a handler may set another.
  if (const auto handler = listener().handlers.on_notice) handler(line, remedy);
}

void Progress::send(std::string_view note, bool ended) const {
  const std::lock_guard lock(listener().mutex);
  if (!listener().handlers.on_progress) return;
  listener().handlers.on_progress({.label = label_,
                                   .unit = unit_,
                                   .total = total_,
                                   .done_before = done_before_,
                                   .done = done_,
                                   .seconds = std::chrono::duration<double>(Clock::now() - start_).count(),
                                   .note = note,
                                   .ended = ended});
}

}  // namespace ck
