#include "support/notices.hpp"

#include <atomic>
#include <cstdio>
#include <mutex>

#include "support/error.hpp"

namespace ck {
namespace {

// Recursive, as a handler may do work that warns.
std::recursive_mutex mutex;
std::atomic<bool> redirected = false;
NoticeHandler current_handler = nullptr;
void* current_context = nullptr;

}  // namespace

void redirect_notices(NoticeHandler handler, void* context) {
  const std::lock_guard lock(mutex);
  redirected = true;
  current_handler = handler;
  current_context = context;
}

bool notices_are_redirected() { return redirected; }

void notify(const std::string& line) {
  const std::lock_guard lock(mutex);
  // Unlike fmt::print it does not throw, so a log that is full does not end the work.
  if (!redirected) std::fprintf(stderr, "%s\n", line.c_str());
  if (current_handler != nullptr) current_handler(line.c_str(), current_context);
}

}  // namespace ck
