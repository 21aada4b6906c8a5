// Compares with what tools/fixtures/make_chat_fixtures.py recorded from `transformers`.
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <random>

#include "chat/chat_template.hpp"
#include "helpers/testing.hpp"
#include "support/error.hpp"
#include "support/json.hpp"

namespace ck::test {

namespace {

constexpr const char* cases_variable = "CKERNEL_CHAT_CASES";

std::time_t local_time(std::string_view text) {
  std::tm fields{.tm_isdst = -1};
  BOOST_REQUIRE(strptime(std::string(text).c_str(), "%F %T", &fields) != nullptr);
  return std::mktime(&fields);
}

std::vector<ChatMessage> messages_of(const Json& chat) {
  std::vector<ChatMessage> messages;
  for (const Json& message : chat.at("messages").items()) {
    messages.push_back(
        {std::string(message.at("role").string()), std::string(message.at("content").string())});
  }
  return messages;
}

Chat chat_of(const Json& chat) {
  return {chat.at("messages").items(), chat.find("tools"), chat.find("documents"), chat.find("arguments")};
}

bool is_plain(const Json& chat) {
  return std::ranges::all_of(chat.at("messages").items(),
                             [](const Json& message) {
                               return message.members().size() == 2 && message.at("content").is_string();
                             }) &&
         chat.members().size() == 2;
}

ChatTemplate template_of(const Json& entry, const Json& file) {
  if (const auto source = entry.find("template")) {
    std::map<std::string, std::string> tokens;
    for (const auto& [name, spelling] : file.at("special_tokens").members())
      tokens.emplace(name, spelling.string());
    return {source->string(), "template", tokens};
  }
  const TempDir folder;
  for (const auto& [name, content] : entry.at("files").members()) {
    fs::create_directories((folder.path() / name).parent_path());
    folder.write(name, content.string());
  }
  return ChatTemplate::load(folder.path()).value();
}

void check_renderings(const Json& file) {
  const std::vector<Json> chats = file.at("chats").items();
  const std::time_t now = local_time(file.at("now").string());
  BOOST_REQUIRE(!file.at("cases").items().empty());
  for (const Json& entry : file.at("cases").items()) {
    for (size_t i = 0; i < chats.size(); ++i) {
      BOOST_TEST_INFO_SCOPE(
          fmt::format("{}, chat {}: {:.120}", entry.at("name").string(), i, entry.string_or("template", "")));
      const auto render = [&] {
        return template_of(entry, file)
            .render_chat(chat_of(chats[i]), chats[i].at("prompt").boolean(), now)
            .text;
      };
      const std::optional<Json> expected = entry.at("results").items().at(i).find("text");
      if (!expected) {
        BOOST_TEST(fails_with(entry.find("files") ? ": " : ", column ", render));
        continue;
      }
      try {
        BOOST_TEST(render() == expected->string());
      } catch (const Error& error) {
        BOOST_ERROR(error.what());
      }
    }
  }
}

// Puts the messages in Armenian letters, which no template uses, so the text says what came from them.
void check_marks(const ChatTemplate& chat_template, std::vector<ChatMessage> messages, std::mt19937& random) {
  for (ChatMessage& message : messages) {
    message.content.clear();
    for (size_t n = 1 + random() % 9; n > 0; --n)
      message.content += {'\xD5', static_cast<char>(0xA1 + random() % 30)};
  }
  const RenderedChat chat = chat_template.render(messages, true);
  decltype(chat.from_messages) expected;
  for (size_t at = chat.text.find('\xD5'); at != std::string::npos; at = chat.text.find('\xD5', at + 2)) {
    if (expected.empty() || expected.back().second != at) expected.emplace_back(at, at);
    expected.back().second += 2;
  }
  BOOST_TEST((chat.from_messages == expected), chat.text);
}

void check_model_templates(const Json& file) {
  check_renderings(file);
  std::mt19937 random(1);
  for (const Json& entry : file.at("cases").items()) {
    BOOST_TEST_INFO_SCOPE(entry.at("name").string());
    const std::vector<Json> results = entry.at("results").items();
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].find("text")) continue;
      const Json chat = file.at("chats").items()[i];
      if (!is_plain(chat)) continue;
      const ChatTemplate chat_template = template_of(entry, file);
      check_marks(chat_template, messages_of(chat), random);
      if (!chat.at("prompt").boolean()) continue;
      const std::time_t now = local_time(file.at("now").string());
      BOOST_TEST(chat_template.prompt(messages_of(chat), now).text == results[i].at("text").string());
    }
  }
}

boost::test_tools::assertion_result has_real_cases(boost::unit_test::test_unit_id /*unit*/) {
  boost::test_tools::assertion_result result = std::getenv(cases_variable) != nullptr;
  result.message() << cases_variable << " is not set";
  return result;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(reference)

BOOST_AUTO_TEST_CASE(snippets) { check_renderings(Json::load(fixture("chat/snippets.json"))); }
BOOST_AUTO_TEST_CASE(expressions) { check_renderings(Json::load(fixture("chat/expressions.json"))); }
BOOST_AUTO_TEST_CASE(variables) { check_renderings(Json::load(fixture("chat/variables.json"))); }
BOOST_AUTO_TEST_CASE(folders) { check_renderings(Json::load(fixture("chat/folders.json"))); }
BOOST_AUTO_TEST_CASE(styles) { check_model_templates(Json::load(fixture("chat/styles.json"))); }

BOOST_AUTO_TEST_CASE(damaged_templates_render_or_fail_with_a_place) {
  const Json file = Json::load(fixture("chat/snippets.json"));
  std::vector<Json> cases = file.at("cases").items();
  for (const Json& entry : Json::load(fixture("chat/expressions.json")).at("cases").items())
    cases.push_back(entry);
  const std::vector<ChatMessage> messages = messages_of(file.at("chats").items()[0]);
  std::mt19937 random(2);
  const auto any_source = [&] { return cases[random() % cases.size()].at("template").string(); };
  for (int round = 0; round < 5000; ++round) {
    std::string source(any_source());
    const std::string_view donor = any_source();
    const size_t at = random() % source.size();
    const size_t removed = random() % 4;
    const std::string_view tail = donor.substr(random() % donor.size());
    source.replace(at, removed, tail.substr(0, random() % 8));
    try {
      ChatTemplate(source, "t", {}).render(messages, true);
    } catch (const Error& error) {
      BOOST_TEST(contains(error.what(), "t: line "));
    }
  }
}

BOOST_AUTO_TEST_CASE(real_templates, *boost::unit_test::precondition(has_real_cases)) {
  int files = 0;
  for (const auto& file : fs::directory_iterator(std::getenv(cases_variable))) {
    BOOST_TEST_INFO_SCOPE(file.path());
    check_model_templates(Json::load(file.path()));
    ++files;
  }
  BOOST_TEST(files > 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
