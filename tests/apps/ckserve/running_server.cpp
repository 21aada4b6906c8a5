#include "running_server.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <sstream>
#include <utility>

#include "helpers/process.hpp"

namespace ck::test {

bool eventually(const std::function<bool()>& condition) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) return false;
    usleep(5000);
  }
  return true;
}

RunningServer::RunningServer(Words arguments) {
  arguments.insert(arguments.begin(), {program("ckserve"), "--port=0", "--threads=1"});
  process_ = spawn(std::move(arguments), [&](posix_spawn_file_actions_t* files) {
    posix_spawn_file_actions_addopen(files, STDERR_FILENO, log_.c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(files, STDERR_FILENO, STDOUT_FILENO);
  });

  const auto has_port = [&] {
    const std::string text = log();
    const size_t end = text.find('\n', text.find("listening on http://"));
    if (end != std::string::npos) port = std::stoi(text.substr(text.rfind(':', end) + 1));
    return port != 0;
  };
  if (!eventually([&] { return has_port() || has_ended(); })) signal(SIGKILL);
  if (port == 0) fail("ckserve did not start: {}", log());
}

RunningServer::~RunningServer() {
  if (code_) return;
  signal(SIGTERM);
  BOOST_TEST(exit_code() == 0, log());
}

void RunningServer::signal(int number) const {
  if (!code_) kill(process_, number);
}

bool RunningServer::has_ended() {
  if (int status = 0; !code_ && waitpid(process_, &status, WNOHANG) == process_)
    code_ = code_of_status(status);
  return code_.has_value();
}

int RunningServer::exit_code() {
  while (!eventually([&] { return has_ended(); })) signal(SIGKILL);
  return *code_;
}

int64_t RunningServer::metric(std::string_view start) const {
  int64_t sum = 0;
  std::istringstream lines(ask(get("/metrics")).body);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(fmt::format("ckserve_{}", start))) sum += std::stoll(line.substr(line.rfind(' ')));
  }
  return sum;
}

TinyChat::TinyChat() {
  folder.write("config.json", R"({"model_type": "llama", "hidden_size": 32, "num_attention_heads": 2,
      "intermediate_size": 32, "num_hidden_layers": 1, "vocab_size": 482, "max_position_embeddings": 1000000,
      "eos_token_id": null})");
  folder.write(
      "tokenizer_config.json",
      R"({"chat_template": "{% for m in messages %}{{ m.role }}: {{ m.content }}<|eot_id|>{% endfor %}"})");
  fs::copy(fixture("tokenizers/llama3/tokenizer.json"), folder.path());
}

Words TinyChat::with(Words options) const {
  options.insert(options.begin(), {"tiny=" + folder.path().string(), "--random-weights=1"});
  return options;
}

std::string completion(std::string_view settings) {
  return post("/v1/completions", fmt::format(R"({{"ignore_eos": true, {}}})", settings));
}

std::string endless(bool streams) {
  return completion(
      fmt::format(R"("prompt": "on", "max_tokens": 900000, "temperature": 1, "stream": {})", streams));
}

std::string token_list(int64_t count, int64_t first) {
  std::string list;
  for (int64_t i = 0; i < count; ++i) list += fmt::format("{}{}", i == 0 ? "[" : ",", (first + i * 7) % 100);
  return list + "]";
}

}  // namespace ck::test
