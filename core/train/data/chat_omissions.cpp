#include "train/data/chat_omissions.hpp"

#include <algorithm>
#include <set>

#include "support/error.hpp"
#include "support/utf8.hpp"
#include "train/data/chat_record.hpp"
#include "train/data/data_reader.hpp"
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

void refuse_partial_answers(const Chat& chat, size_t first, const ChatTemplate& chat_template,
                            std::time_t now) {
  const std::string text = chat_template.render_chat(chat, false, now).text;
  for (size_t place = first; place < chat.messages.size(); ++place) {
    const Json& answer = chat.messages[place];
    if (role_of(answer) != "assistant") continue;
    const auto check = [&](std::string_view part, const Json& changed) {
      Chat other = chat;
      other.messages[place] = changed;
      if (renders_as(text, other, false, chat_template, now))
        fail(R"(the chat template does not write the {} of message {}; give the chat as "messages")", part,
             place + 1);
    };
    if (answer.find("tool_calls")) check("calls", without_members(answer, {"tool_calls"}));
    if (find_filled(answer, "reasoning_content"))
      check("reasoning", without_members(answer, {"reasoning_content", "thinking", "reasoning"}));
    const std::string_view content = content_of_message(answer);
    const size_t middle = content.find("</think>");
    if (middle != std::string_view::npos &&
        !is_blank_text(utf8::replace_all(content.substr(0, middle), "<think>", ""))) {
      const std::string changed = fmt::format("{}x{}", content.substr(0, middle), content.substr(middle));
      check("reasoning", with_member(answer, "content", json_string(changed)));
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
