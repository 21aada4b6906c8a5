#pragma once

#include <atomic>
#include <csignal>

namespace ck::cli {

/// While it lives, the first Ctrl-C asks generation to stop. A second one ends the process.
class InterruptScope {
 public:
  InterruptScope() {
    flag = false;
    struct sigaction action{};
    action.sa_handler = [](int) { flag = true; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(SIGINT, &action, &before_);
  }
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope() { sigaction(SIGINT, &before_, nullptr); }

  static bool requested() { return flag; }

 private:
  static inline std::atomic<bool> flag = false;
  struct sigaction before_{};
};

}  // namespace ck::cli
