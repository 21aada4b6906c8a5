#pragma once

#include <spawn.h>

#include <functional>
#include <string>
#include <vector>

namespace ck::test {

/// Starts a command with no shell. It ignores no signal, even if the tests run in the background or under
/// nohup. `flags` are further ones of POSIX_SPAWN_*.
pid_t spawn(std::vector<std::string> command,
            const std::function<void(posix_spawn_file_actions_t*)>& open_files, int flags = 0);

/// The exit code in a status from waitpid, or 128 plus the signal.
int code_of_status(int status);

}  // namespace ck::test
