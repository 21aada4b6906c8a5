// How the caller of long work, such as a download, can end it from outside.
#pragma once

#include <chrono>
#include <exception>
#include <functional>

namespace ck {

/// It is no Error, so that nothing takes it for a failure to work around.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

/// Sets what says whether the calling thread's work should end, and returns what did. Either may be null.
std::function<bool()> exchange_interruption_check(std::function<bool()> check) noexcept;

/// Throws Interrupted if the work should end. Progress::update() calls it too.
void check_interruption();
void sleep_unless_interrupted(std::chrono::milliseconds time);

/// While it lives, the calling thread's work is not interrupted.
class Uninterrupted {
 public:
  Uninterrupted() = default;
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted() { exchange_interruption_check(std::move(check_)); }

 private:
  std::function<bool()> check_ = exchange_interruption_check(nullptr);
};

}  // namespace ck
