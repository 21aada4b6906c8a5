#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace ck {

/// A progress bar on standard error. Quick work shows nothing; off a terminal it is an occasional line.
class Progress {
 public:
  enum class Unit { items, bytes };

  /// `done` is what an earlier, resumed run had finished.
  Progress(std::string label, int64_t total, Unit unit, int64_t done = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// `note` is shown before the time left.
  void update(int64_t done, std::string_view note = {});
  /// Makes room for a line of other text.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;
  std::string amount(int64_t value) const;

  std::string label_;
  int64_t total_;
  Unit unit_;
  int64_t done_at_start_;
  bool terminal_;
  bool drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_ = start_ + std::chrono::milliseconds(700);
};

}  // namespace ck
