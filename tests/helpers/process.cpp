#include "helpers/process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support/error.hpp"

namespace ck::test {

pid_t spawn(std::vector<std::string> command,
            const std::function<void(posix_spawn_file_actions_t*)>& open_files, int flags) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  open_files(&files);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, static_cast<short>(flags | POSIX_SPAWN_SETSIGDEF));
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();

  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail("cannot run {}", command[0]);
  return child;
}

int code_of_status(int status) { return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status); }

}  // namespace ck::test
