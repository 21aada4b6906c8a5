#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace ck {

/// Bad input or a failed operation. The message is for the user: it names the thing and the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `action`, and puts "subject: " before the message of any Error that it throws.
template <class Action>
decltype(auto) about(std::string_view subject, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const Error& error) {
    fail("{}: {}", subject, error.what());
  }
}

/// Writes a line to standard error, or to where support/notices.hpp has sent such lines.
void notify(const std::string& line);

/// Tells the user of something that does not stop the work.
template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  notify("warning: " + fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ck
