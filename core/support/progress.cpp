#include "support/progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include <fmt/core.h>

#include "support/file.hpp"
#include "support/notices.hpp"

namespace ck {
namespace {

std::string format_duration(int64_t seconds) {
  if (seconds < 3600) return fmt::format("{}:{:02}", seconds / 60, seconds % 60);
  return fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace

Progress::Progress(std::string label, int64_t total, Unit unit, int64_t done)
    : label_(std::move(label)),
      total_(std::max<int64_t>(total, 1)),
      unit_(unit),
      done_at_start_(done),
      terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() { clear(); }

void Progress::clear() {
  if (drawn_ && terminal_) std::fputs("\r\033[K", stderr);
  drawn_ = false;
}

void Progress::update(int64_t done, std::string_view note) {
  const Clock::time_point now = Clock::now();
  if (now < next_draw_ || done <= done_at_start_ || notices_are_redirected()) return;
  next_draw_ = now + std::chrono::milliseconds(terminal_ ? 100 : 5000);
  drawn_ = true;

  constexpr int width = 20;
  const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total_));
  const double rate =
      static_cast<double>(done - done_at_start_) / std::chrono::duration<double>(now - start_).count();
  const auto seconds_left = static_cast<int64_t>(static_cast<double>(total_) * (1 - share) / rate);
  const std::string line =
      fmt::format("{}{} [{:<{}}] {}/{}, {}{}{} left{}", terminal_ ? "\r" : "", label_,
                  std::string(static_cast<size_t>(share * width), '#'), width, amount(done), amount(total_),
                  note, note.empty() ? "" : ", ", format_duration(seconds_left), terminal_ ? "\033[K" : "\n");
  std::fputs(line.c_str(), stderr);
}

std::string Progress::amount(int64_t value) const {
  return unit_ == Unit::bytes ? format_bytes(value) : std::to_string(value);
}

}  // namespace ck
