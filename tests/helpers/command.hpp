#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/file.hpp"

namespace ck::test {

struct Outcome {
  /// 128 plus the signal, if one ended it.
  int code = 0;
  std::string out;
  std::string err;
};

/// One of the built commands, such as "ckrun".
std::string program(std::string_view name);

/// Runs a command, with no shell, and with `input` as its standard input.
Outcome run(const std::vector<std::string>& command, std::string_view input = "");
/// Runs a command, and sends it SIGINT once it has written to standard output.
Outcome run_and_interrupt(const std::vector<std::string>& command);
/// Runs a command, and sends it `signal` once `due` says so.
Outcome run_and_signal(const std::vector<std::string>& command, int signal, const std::function<bool()>& due);

}  // namespace ck::test
