#include "chat_command.hpp"

#include <algorithm>
#include <utility>

#include "support/error.hpp"
#include "support/file.hpp"

namespace ck::cli {

std::optional<ChatCommand> ChatCommand::parse(std::string_view line) {
  constexpr std::string_view blanks = " \t\n";
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ!?";
  constexpr std::pair<std::string_view, Kind> commands[] = {
      {"/clear", Kind::clear}, {"/system", Kind::system}, {"/save", Kind::save}, {"/save!", Kind::save_over},
      {"/help", Kind::help},   {"/?", Kind::help},        {"/exit", Kind::exit}};

  const std::string_view name = line.substr(0, line.find_first_of(blanks));
  if (!name.starts_with('/') || name.find_first_not_of(letters, 1) != std::string_view::npos)
    return std::nullopt;
  std::string_view argument = line.substr(std::min(line.find_first_not_of(blanks, name.size()), line.size()));
  argument = argument.substr(0, argument.find_last_not_of(blanks) + 1);

  const auto* const found = std::ranges::find(commands, name, [](const auto& known) { return known.first; });
  if (found == std::end(commands)) {
    // Such as "/tmp is full".
    std::error_code absent;
    if (!argument.empty() && fs::exists(name, absent)) return std::nullopt;
    fail("{:.40} is not a command, and /help lists those. To send it to the model, put a space before it",
         name);
  }
  const Kind kind = found->second;
  const bool saves = kind == Kind::save || kind == Kind::save_over;
  if (saves && argument.empty()) fail("{0} needs a file's name, as in {0} chat.json", name);
  if (!saves && kind != Kind::system && !argument.empty())
    fail("{} takes nothing after it. To send this to the model, put a space before it", name);
  return ChatCommand{kind, std::string(argument)};
}

std::string_view ChatCommand::help() {
  return R"(/clear        Start again, with the same system message
/system TEXT  Set the system message. /system shows it, and /system off removes it
/save FILE    Write the chat as JSON, for --messages or cktrain. /save! replaces a file
/exit         End, as Ctrl-D does

Alt-Enter     A new line in the message. A paste is one message too
Up, Down      Earlier messages, which Ctrl-R searches
Ctrl-C        Clear the line, or stop the answer
)";
}

}  // namespace ck::cli
