#include "conformance/harness/isolation.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>

#include "conformance/harness/guarded.hpp"
#include "support/error.hpp"

namespace ck::conformance {
namespace {

constexpr rlim_t max_cpu_seconds = 300;
constexpr int kept_heap_bytes = 32 << 20;

/// Memory that the parent can still read once the child is gone.
struct Mailbox {
  using Text = std::array<char, 2000>;
  enum class State { running, answered, failed };

  State state;
  Text activity;
  Text message;
};

Mailbox* to_parent = nullptr;

void put(Mailbox::Text& place, std::string_view text) {
  place.at(text.copy(place.data(), place.size() - 1)) = '\0';
}

[[noreturn]] void finish(Mailbox::State state, std::string_view message) {
  put(to_parent->message, message);
  to_parent->state = state;
  _exit(0);
}

// The fault comes from a kernel, which is not inside the allocator, so the handler may format text.
void report_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
  const std::string place = Guarded::describe_address(info->si_addr);
  finish(Mailbox::State::failed,
         place.empty() ? fmt::format("it crashed at address {}", info->si_addr) : "it touched " + place);
}

[[noreturn]] void be_child(const std::function<std::string()>& work) {
  const rlimit no_core{0, 0};
  const rlimit cpu_time{max_cpu_seconds, max_cpu_seconds + 1};
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_CPU, &cpu_time);
  // One case's memory serves the next, without a fault for each page.
  mallopt(M_MMAP_THRESHOLD, kept_heap_bytes);
  mallopt(M_TRIM_THRESHOLD, 2 * kept_heap_bytes);
  // A test framework's handlers would carry on with its tests in the child.
  for (const int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL}) std::signal(number, SIG_DFL);
  struct sigaction action{};
  action.sa_sigaction = report_fault;
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  sigaction(SIGSEGV, &action, nullptr);
  try {
    finish(Mailbox::State::answered, work());
  } catch (const std::exception& error) {
    finish(Mailbox::State::failed, error.what());
  } catch (...) {
    finish(Mailbox::State::failed, "it threw an exception");
  }
}

std::string cause_of_end(int status) {
  if (WIFSIGNALED(status)) return fmt::format("it crashed: {}", strsignal(WTERMSIG(status)));
  return fmt::format("it ended the process with status {}", WEXITSTATUS(status));
}

}  // namespace

std::string isolated(const std::function<std::string()>& work) {
  void* page = mmap(nullptr, sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) fail("cannot map memory: {}", std::strerror(errno));
  const auto unmap = [](Mailbox* box) { munmap(box, sizeof *box); };
  const std::unique_ptr<Mailbox, decltype(unmap)> box(new (page) Mailbox{}, unmap);

  std::fflush(nullptr);  // or a kernel that calls exit() would print it all again
  const pid_t child = fork();
  if (child < 0) fail("cannot start a process: {}", std::strerror(errno));
  if (child == 0) {
    to_parent = box.get();
    be_child(work);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (box->state == Mailbox::State::answered) return box->message.data();
  const std::string_view activity = box->activity.data();
  fail("{}{}{}", activity, activity.empty() ? "" : ": ",
       box->state == Mailbox::State::failed ? box->message.data() : cause_of_end(status));
}

void note_activity(std::string_view activity) { put(to_parent->activity, activity); }

}  // namespace ck::conformance
