// The input is a template, or an object with the files of a model's folder.
#include "chat/chat_template.hpp"
#include "fuzzer.hpp"
#include "inputs.hpp"
#include "support/utf8.hpp"

namespace ck::fuzz {

std::vector<std::string> sources() { return {"core/chat"}; }

std::vector<std::string> seeds() {
  std::vector<std::string> seeds;
  for (const fs::path& file : fixtures("chat/styles", ".jinja")) seeds.push_back(text_of(file));
  const json::value snippets = json_of(fixture("chat/snippets.json"));
  for (const json::value& each : snippets.at("cases").as_array())
    seeds.push_back(content_of(each.at("template")));
  const json::value folders = json_of(fixture("chat/folders.json"));
  for (const json::value& each : folders.at("cases").as_array()) {
    json::object files = each.at("files").as_object();
    for (json::key_value_pair& file : files) {
      if (auto object = as_object(content_of(file.value()))) file.value() = *object;
    }
    seeds.push_back(json::serialize(files));
  }
  return seeds;
}

void run(std::string_view input) {
  const std::optional<json::object> files = as_object(input);
  const std::optional<ChatTemplate> parsed =
      files ? ChatTemplate::load(write_folder(
                  *files, {"tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja"}))
            : ChatTemplate(input, "template", {{"bos_token", "<s>"}, {"eos_token", "</s>"}});
  if (!parsed) return;
  static const std::vector<ChatMessage> messages{
      {"system", " Be brief.\n"}, {"user", "Où? 語 😀"}, {"assistant", "<think>a</think>b"}, {"user", ""}};
  const RenderedChat chat = parsed->render(messages, true, 0);
  require(utf8::valid_size(chat.text) == chat.text.size(), "the text is UTF-8");
  size_t done = 0;
  for (const auto& [begin, end] : chat.from_messages) {
    require(done <= begin && begin < end && end <= chat.text.size(), "the ranges are in order, in the text");
    done = end + 1;
  }
}

}  // namespace ck::fuzz
