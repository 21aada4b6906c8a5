#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace ck {

/// Tells the handler of support/notices.hpp how far some long work has come, and when it has ended.
class Progress {
 public:
  enum class Unit { items, bytes };

  /// `done` is what an earlier, resumed run had finished.
  Progress(std::string label, int64_t total, Unit unit, int64_t done = 0)
      : label_(std::move(label)), total_(total), unit_(unit), done_before_(done), done_(done) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { send({}, true); }  // NOLINT(bugprone-exception-escape): the end is never interrupted.

  void update(int64_t done, std::string_view note = {}) {
    done_ = done;
    send(note, false);
  }

 private:
  using Clock = std::chrono::steady_clock;
  void send(std::string_view note, bool ended) const;

  std::string label_;
  int64_t total_;
  Unit unit_;
  int64_t done_before_;
  int64_t done_;
  Clock::time_point start_ = Clock::now();
};

struct ProgressReport {
  std::string_view label;
  Progress::Unit unit;
  int64_t total;
  int64_t done_before;
  int64_t done;
  /// Since the work began.
  double seconds;
  /// Such as the latest loss.
  std::string_view note;
  /// It is the last report, whether or not all is done.
  bool ended;
};

}  // namespace ck
