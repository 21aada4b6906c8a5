#include "signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>

namespace ck::cli {
namespace {

constexpr int signal_exit_base = 128;

std::atomic<bool> training_started = false;
std::atomic<int> stop_signal = 0;
/// When SIGINT or SIGTERM first came.
std::atomic<std::time_t> demand_time = 0;

// A closed pipe or terminal goes on signalling while the checkpoint is written.
void on_request(int number) {
  if (!training_started) _exit(signal_exit_base + number);
  int none = 0;
  stop_signal.compare_exchange_strong(none, number);
}

// One Ctrl-C may arrive twice, from the terminal and from a parent, so only a later one ends the process.
void on_demand(int number) {
  const std::time_t now = std::time(nullptr);
  std::time_t first = 0;
  if (!demand_time.compare_exchange_strong(first, now) && now > first + 1) _exit(signal_exit_base + number);
  on_request(number);
}

void install(int number, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  sigaction(number, &action, nullptr);
}

}  // namespace

void handle_stop_signals() {
  for (const int number : {SIGINT, SIGTERM}) install(number, on_demand);
  for (const int number : {SIGHUP, SIGPIPE, SIGUSR1, SIGUSR2, SIGXCPU}) {
    struct sigaction before{};
    sigaction(number, nullptr, &before);
    if (before.sa_handler != SIG_IGN) install(number, on_request);  // As under nohup.
  }
}

bool should_stop() {
  training_started = true;
  return stop_signal != 0;
}

int signal_exit_code() { return stop_signal == 0 ? 0 : signal_exit_base + stop_signal; }

}  // namespace ck::cli
