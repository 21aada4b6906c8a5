#include "train/data/chat_omissions.hpp"

#include <algorithm>
#include <set>

#include "support/error.hpp"
#include "train/data/chat_record.hpp"
#include "train/data/json_edit.hpp"

namespace ck {
namespace {

/// Whether the content of the message at `place` counts in the prompt that ends with the last message.
bool writes_content(Chat chat, size_t place, const ChatTemplate& chat_template, std::time_t now) {
  const std::string text = chat_template.render_chat(chat, true, now).text;
  Json& message = chat.messages[place];
  message = with_member(message, "content", json_string(fmt::format("x{}", content_of_message(message))));
  return !renders_as(text, chat, true, chat_template, now);
}

}  // namespace

void refuse_omissions(const Chat& chat, const ChatTemplate& chat_template, std::time_t now) {
  const std::vector<size_t> answers = answers_in(chat);
  if (answers.empty()) return;
  const Chat asked = first_messages(chat, answers.back());
  const std::string text = chat_template.render_chat(asked, true, now).text;
  for (const auto& [key, member] : {std::pair{"tools", &Chat::tools}, {"documents", &Chat::documents}}) {
    if (!(asked.*member)) continue;
    Chat without = asked;
    (without.*member).reset();
    if (renders_as(text, without, true, chat_template, now))
      fail(R"(the chat template does not write "{}"; put them in a message, or use another template)", key);
  }

  // A content is mostly there as it is. Only one that is not costs renderings, once for each role.
  std::set<std::string_view> rewritten;
  for (size_t place = 0, searched = 0; place < asked.messages.size(); ++place) {
    const std::string_view role = role_of(asked.messages[place]);
    if (role == "assistant" || rewritten.contains(role)) continue;
    if (const size_t found = text.find(content_of_message(asked.messages[place]), searched);
        found != std::string::npos) {
      searched = found;
    } else if (writes_content(first_messages(chat, *std::ranges::upper_bound(answers, place)), place,
                              chat_template, now)) {
      rewritten.insert(role);
    } else {
      fail(R"(the chat template does not write message {}, whose role is "{}")", place + 1, role);
    }
  }
}

bool omits_names(const Chat& chat, const ChatTemplate& chat_template, std::time_t now) {
  // A tool's name only repeats that of its call.
  const auto is_named = [](const Json& message) {
    return message.find("name") && role_of(message) != "tool";
  };
  const std::vector<size_t> answers = answers_in(chat);
  if (answers.empty() || std::ranges::none_of(chat.messages, is_named)) return false;
  Chat answered = first_messages(chat, answers.back() + 1);
  const std::string text = chat_template.render_chat(answered, false, now).text;
  for (Json& message : answered.messages) {
    if (is_named(message)) message = without_members(message, {"name"});
  }
  return renders_as(text, answered, false, chat_template, now);
}

bool renders_as(std::string_view text, const Chat& other, bool add_generation_prompt,
                const ChatTemplate& chat_template, std::time_t now) try {
  return chat_template.render_chat(other, add_generation_prompt, now).text == text;
} catch (const Error&) {
  return false;
}

}  // namespace ck
