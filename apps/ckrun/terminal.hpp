#pragma once

#include <cstdio>
#include <deque>
#include <optional>
#include <vector>

namespace ck::cli {

/// The terminal on standard input, with pastes marked. Whatever mode it is then put in, it gets its own back
/// when the object or the process ends, and for as long as the process is suspended. One may live at a time.
class Terminal {
 public:
  static constexpr char ctrl_c = '\3';
  enum class Event { typed, resized, resumed, closed };

  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  /// Writes to it, even if standard output and standard error go elsewhere.
  std::FILE* screen() const { return screen_; }

  /// Gives `typed` while there are bytes for take(). SIGINT counts as a typed Ctrl-C.
  Event wait();
  /// Waits for the next byte, and leaves it there. None once the terminal has closed.
  std::optional<char> peek();
  std::optional<char> take();
  /// Does not wait. A Ctrl-C goes with all that was typed before it, and other bytes stay.
  /// A terminal that has closed counts as one.
  bool take_ctrl_c();

 private:
  void handle(int signal, void (*handler)(int));
  void receive(int milliseconds);

  std::FILE* screen_;
  std::vector<int> handled_;
  std::deque<char> typed_;
  bool resized_ = false;
  bool resumed_ = false;
  bool closed_ = false;
};

}  // namespace ck::cli
