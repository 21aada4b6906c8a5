#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace ck {

/// What the caller could do about a failure or a warning. A command, a server and a library each have their
/// own words for that, so the core's messages leave it out.
enum class Remedy {
  none,
  give_weights,
  give_token_ids,
  give_tokenizer,
  build_graph,
  lengthen_context,
  emit_instead,
  overwrite,
  choose_float_dtype,
  choose_training_dtype,
  train_from_scratch,
  resume_or_choose_folder,
  choose_folder,
  shorten_sequences,
  fit_or_truncate_records,
  train_same_adapter,
  hold_out_less,
  lower_rate,
  lower_final_rate,
  measure_profile,
  measure_limits,
  name_columns,
  make_chats,
  give_chat_template,
};

/// Bad input or a failed operation. The message is for the user: it names the thing and the cause.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, Remedy remedy = Remedy::none)
      : std::runtime_error(message), remedy_(remedy) {}

  Remedy remedy() const { return remedy_; }
  /// Keeps the error's type and its remedy.
  void reword(const std::string& message) { std::runtime_error::operator=(std::runtime_error(message)); }

 private:
  Remedy remedy_;
};

template <class... Args>
[[noreturn]] void fail(Remedy remedy, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...), remedy);
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Runs `action`, and puts "subject: " before the message of any Error that it throws.
template <class Action>
decltype(auto) about(std::string_view subject, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (Error& error) {
    error.reword(std::string(subject) + ": " + error.what());
    throw;
  }
}

/// Hands a line to the handler of support/notices.hpp.
void notify(const std::string& line, Remedy remedy = Remedy::none);

/// Tells the user of something that does not stop the work.
template <class... Args>
void warn(Remedy remedy, fmt::format_string<Args...> format, Args&&... args) {
  notify("warning: " + fmt::format(format, std::forward<Args>(args)...), remedy);
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  notify("warning: " + fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ck
