#include "helpers/command.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "helpers/process.hpp"
#include "helpers/testing.hpp"

namespace ck::test {
namespace {

/// `due` gets the file that holds standard output.
Outcome execute(const std::vector<std::string>& command, std::string_view input, int signal = 0,
                const std::function<bool(const fs::path&)>& due = {}) {
  const TempDir dir;
  const fs::path out = dir.write("out", "");
  const fs::path err = dir.write("err", "");
  const fs::path in = dir.write("in", input);
  const pid_t child = spawn(command, [&](posix_spawn_file_actions_t* files) {
    posix_spawn_file_actions_addopen(files, STDIN_FILENO, in.c_str(), O_RDONLY, 0);
    posix_spawn_file_actions_addopen(files, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_addopen(files, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
  });

  int status = 0;
  while (waitpid(child, &status, signal != 0 ? WNOHANG : 0) == 0) {
    if (due(out)) kill(child, std::exchange(signal, 0));
    usleep(1000);
  }
  constexpr int64_t limit = 1 << 30;
  return {code_of_status(status), read_bytes(out, limit), read_bytes(err, limit)};
}

}  // namespace

std::string program(std::string_view name) { return fs::path(CKERNEL_PROGRAMS) / name; }

Outcome run(const std::vector<std::string>& command, std::string_view input) {
  return execute(command, input);
}
Outcome run_and_interrupt(const std::vector<std::string>& command) {
  return execute(command, "", SIGINT, [](const fs::path& out) { return fs::file_size(out) > 0; });
}
Outcome run_and_signal(const std::vector<std::string>& command, int signal,
                       const std::function<bool()>& due) {
  return execute(command, "", signal, [&](const fs::path&) { return due(); });
}

}  // namespace ck::test
