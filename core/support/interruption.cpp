#include "support/interruption.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace ck {
namespace {

thread_local std::function<bool()> interruption_check;

}  // namespace

std::function<bool()> exchange_interruption_check(std::function<bool()> check) noexcept {
  return std::exchange(interruption_check, std::move(check));
}

void check_interruption() {
  if (interruption_check && interruption_check()) throw Interrupted();
}

void sleep_unless_interrupted(std::chrono::milliseconds time) {
  constexpr std::chrono::milliseconds slice(100);
  for (; time.count() > 0; time -= slice) {
    check_interruption();
    std::this_thread::sleep_for(std::min(time, slice));
  }
}

}  // namespace ck
