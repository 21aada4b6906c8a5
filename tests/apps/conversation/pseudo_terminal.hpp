#pragma once

#include <sys/types.h>
#include <termios.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ck::test {

/// A command in a session of its own, at a terminal of 24 rows and 80 columns. Each wait fails, with all that
/// was shown, after two minutes.
class PseudoTerminal {
 public:
  explicit PseudoTerminal(std::vector<std::string> command);
  PseudoTerminal(const PseudoTerminal&) = delete;
  PseudoTerminal& operator=(const PseudoTerminal&) = delete;
  ~PseudoTerminal();

  void type(std::string_view keys);
  /// What has been shown since the last call, up to and with `part`, and without carriage returns.
  std::string read_to(std::string_view part);
  void send_signal(int signal) const;
  /// The exit code, or 128 plus the signal.
  int wait_for_end();
  /// Whether its mode is as it was at the start, and it does not mark pastes.
  bool is_restored() const;

 private:
  void read_until(const std::function<bool()>& is_done, std::string_view awaited);
  void read_some(int milliseconds);

  int master_ = -1;
  /// Held open, so that the mode outlasts the command.
  int slave_ = -1;
  termios first_mode_{};
  pid_t child_ = 0;
  std::string shown_;
  size_t read_ = 0;
};

}  // namespace ck::test
