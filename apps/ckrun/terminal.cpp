#include "terminal.hpp"

#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>
#include <tuple>
#include <utility>

#include "common/terminal_text.hpp"
#include "support/descriptor.hpp"

namespace ck::cli {
namespace {

/// What the signals' handlers need.
struct {
  termios mode_before{};
  int screen = -1;
  bool marks_pastes = false;
  /// A pipe that carries each signal's number to the thread that waits.
  std::array<int, 2> signals{};
} taken;

void set_mode(const termios& mode, std::string_view paste_marks) {
  tcsetattr(STDIN_FILENO, TCSANOW, &mode);
  if (taken.marks_pastes) std::ignore = write(taken.screen, paste_marks.data(), paste_marks.size());
}

void give_terminal_back() {
  // In the background, the terminal is another's.
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  if (foreground < 0 || foreground == getpgrp()) set_mode(taken.mode_before, "\033[?2004l");
}

void take_terminal(const termios& mode) { set_mode(mode, "\033[?2004h"); }

void pass_on(int signal) {
  const int error = errno;
  const auto number = static_cast<char>(signal);
  std::ignore = write(taken.signals[1], &number, 1);
  errno = error;
}

/// Does at once what the signal would have done with no handler. If that is to stop, it returns afterwards.
void act_by_default(int signal) {
  struct sigaction by_default{};
  struct sigaction ours{};
  by_default.sa_handler = SIG_DFL;
  sigaction(signal, &by_default, &ours);
  raise(signal);
  sigaction(signal, &ours, nullptr);
}

void leave_for(int signal) {
  const int error = errno;
  termios mode{};
  tcgetattr(STDIN_FILENO, &mode);
  give_terminal_back();
  act_by_default(signal);
  take_terminal(mode);
  pass_on(SIGCONT);
  errno = error;
}

int descriptor_of_screen() {
  for (const int output : {STDERR_FILENO, STDOUT_FILENO}) {
    if (isatty(output) != 0) return output;
  }
  return STDIN_FILENO;
}

}  // namespace

Terminal::Terminal() : screen_(fdopen(fcntl(descriptor_of_screen(), F_DUPFD_CLOEXEC, 0), "w")) {
  if (screen_ == nullptr || tcgetattr(STDIN_FILENO, &taken.mode_before) != 0 ||
      pipe2(taken.signals.data(), O_CLOEXEC | O_NONBLOCK) != 0)
    fail_with_errno("the terminal", "open");
  taken.screen = fileno(screen_);
  taken.marks_pastes = understands_escapes(taken.screen);
  for (const int signal : {SIGINT, SIGWINCH}) handle(signal, pass_on);
  for (const int signal : {SIGTSTP, SIGHUP, SIGQUIT, SIGTERM, SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU,
                           SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE})
    handle(signal, leave_for);
  take_terminal(taken.mode_before);
}

Terminal::~Terminal() {
  std::fflush(screen_);
  give_terminal_back();
  for (const int signal : handled_) std::signal(signal, SIG_DFL);
  for (const int end : taken.signals) close(end);
  std::fclose(screen_);
}

// A signal that is ignored, as under nohup, or that a sanitizer handles, is left so.
void Terminal::handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  if (action.sa_handler != SIG_DFL) return;
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(signal, &action, nullptr);
  handled_.push_back(signal);
}

void Terminal::receive(int milliseconds) {
  std::array<pollfd, 2> sources{{{taken.signals[0], POLLIN}, {STDIN_FILENO, POLLIN}}};
  if (poll(sources.data(), sources.size(), milliseconds) <= 0) return;
  for (char signal = 0; read(taken.signals[0], &signal, 1) == 1;) {
    if (signal == SIGINT) typed_.push_back(ctrl_c);
    resized_ |= signal == SIGWINCH || signal == SIGCONT;
    resumed_ |= signal == SIGCONT;
  }
  // Ctrl-Z throws away what was typed, so after any signal the poll is out of date.
  if (sources[0].revents != 0 || sources[1].revents == 0) return;
  std::array<char, 4096> bytes{};
  const ssize_t count = read(STDIN_FILENO, bytes.data(), bytes.size());
  if (count > 0) typed_.insert(typed_.end(), bytes.begin(), bytes.begin() + count);
  closed_ = count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN);
}

Terminal::Event Terminal::wait() {
  for (;; receive(-1)) {
    if (std::exchange(resized_, false)) return Event::resized;
    if (std::exchange(resumed_, false)) return Event::resumed;
    if (!typed_.empty()) return Event::typed;
    if (closed_) return Event::closed;
  }
}

std::optional<char> Terminal::peek() {
  while (typed_.empty() && !closed_) receive(-1);
  return typed_.empty() ? std::nullopt : std::optional(typed_.front());
}

std::optional<char> Terminal::take() {
  const std::optional<char> byte = peek();
  if (byte) typed_.pop_front();
  return byte;
}

bool Terminal::take_ctrl_c() {
  receive(0);
  const auto found = std::ranges::find(typed_, ctrl_c);
  if (found == typed_.end()) return closed_;
  typed_.erase(typed_.begin(), found + 1);
  return true;
}

}  // namespace ck::cli
