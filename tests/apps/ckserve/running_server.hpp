#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "client.hpp"
#include "helpers/commands.hpp"

namespace ck::test {

/// Whether the condition comes to hold within a minute.
bool eventually(const std::function<bool()>& condition);

/// ckserve on a free port, with one thread. At its end it must exit with 0 at SIGTERM, unless it has ended.
class RunningServer {
 public:
  /// Returns once it is ready.
  explicit RunningServer(Words arguments);
  RunningServer(const RunningServer&) = delete;
  RunningServer& operator=(const RunningServer&) = delete;
  ~RunningServer();

  /// On a connection of its own.
  Answer ask(std::string_view request) const { return Client(port).ask(request); }
  /// The sum of the lines of /metrics that begin with ckserve_ and this.
  int64_t metric(std::string_view start) const;
  bool reaches(std::string_view start, int64_t value) const {
    return eventually([&] { return metric(start) == value; });
  }
  /// Standard output and standard error.
  std::string log() const { return content_of(log_); }

  void signal(int number) const;
  /// Waits for it. 128 plus the signal, if one ended it.
  int exit_code();

  int port = 0;

 private:
  bool has_ended();

  TempDir folder_;
  fs::path log_ = folder_.write("log", "");
  pid_t process_ = 0;
  std::optional<int> code_;
};

/// A tiny chat model with random weights, whose window is so large that an answer can go on for ever.
class TinyChat {
 public:
  TinyChat();

  /// For a RunningServer. The model is called tiny.
  Words with(Words options) const;

  TempDir folder;
};

/// `settings` is members of the JSON object.
std::string completion(std::string_view settings);
/// A request that goes on until its client leaves.
std::string endless(bool streams);
/// A JSON list of token ids, which differs for each `first` from its start on.
std::string token_list(int64_t count, int64_t first = 0);

}  // namespace ck::test
