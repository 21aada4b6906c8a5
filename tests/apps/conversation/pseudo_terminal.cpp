#include "pseudo_terminal.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <iterator>
#include <utility>

#include "helpers/process.hpp"
#include "support/error.hpp"

namespace ck::test {

PseudoTerminal::PseudoTerminal(std::vector<std::string> command) {
  const winsize size{.ws_row = 24, .ws_col = 80};
  if (openpty(&master_, &slave_, nullptr, nullptr, &size) != 0) fail("cannot open a pseudo-terminal");
  for (const int end : {master_, slave_}) fcntl(end, F_SETFD, FD_CLOEXEC);
  fcntl(master_, F_SETFL, O_NONBLOCK);
  tcgetattr(slave_, &first_mode_);

  const auto open_terminal = [&](posix_spawn_file_actions_t* files) {
    posix_spawn_file_actions_addopen(files, STDIN_FILENO, ptsname(master_), O_RDWR, 0);
    for (const int output : {STDOUT_FILENO, STDERR_FILENO})
      posix_spawn_file_actions_adddup2(files, STDIN_FILENO, output);
  };
  child_ = spawn(std::move(command), open_terminal, POSIX_SPAWN_SETSID);
}

PseudoTerminal::~PseudoTerminal() {
  if (child_ != 0) {
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
  }
  close(master_);
  close(slave_);
}

void PseudoTerminal::read_some(int milliseconds) {
  pollfd source{master_, POLLIN};
  poll(&source, 1, milliseconds);
  std::array<char, 4096> bytes{};
  for (ssize_t count = 0; (count = read(master_, bytes.data(), bytes.size())) > 0;)
    std::remove_copy(bytes.begin(), bytes.begin() + count, std::back_inserter(shown_), '\r');
}

void PseudoTerminal::read_until(const std::function<bool()>& is_done, std::string_view awaited) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  for (; !is_done(); read_some(5)) {
    if (std::chrono::steady_clock::now() > deadline) fail("{:?} did not come after {:?}", awaited, shown_);
  }
}

void PseudoTerminal::type(std::string_view keys) {
  const auto write_some = [&] {
    keys.remove_prefix(std::max<ssize_t>(write(master_, keys.data(), keys.size()), 0));
    return keys.empty();
  };
  read_until(write_some, "room for keys");
}

std::string PseudoTerminal::read_to(std::string_view part) {
  read_until([&] { return shown_.find(part, read_) != std::string::npos; }, part);
  const size_t start = std::exchange(read_, shown_.find(part, read_) + part.size());
  return shown_.substr(start, read_ - start);
}

void PseudoTerminal::send_signal(int signal) const { kill(child_, signal); }

int PseudoTerminal::wait_for_end() {
  int status = 0;
  read_until([&] { return waitpid(child_, &status, WNOHANG) != 0; }, "the end");
  child_ = 0;
  read_some(0);
  return code_of_status(status);
}

bool PseudoTerminal::is_restored() const {
  termios mode{};
  tcgetattr(master_, &mode);
  const size_t last_switch = shown_.rfind("\033[?2004");
  return mode.c_iflag == first_mode_.c_iflag && mode.c_oflag == first_mode_.c_oflag &&
         mode.c_lflag == first_mode_.c_lflag && std::ranges::equal(mode.c_cc, first_mode_.c_cc) &&
         (last_switch == std::string::npos || shown_.substr(last_switch).starts_with("\033[?2004l"));
}

}  // namespace ck::test
