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
  for (const char* table : {"chat/snippets.json", "chat/expressions.json"}) {
    const json::value snippets = json_of(fixture(table));
    for (const json::value& each : snippets.at("cases").as_array())
      seeds.push_back(content_of(each.at("template")));
  }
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
      files ? ChatTemplate::load(write_folder(*files, {"tokenizer_config.json", "special_tokens_map.json",
                                                       "chat_template.jinja", "chat_template.json"}))
            : ChatTemplate(input, "template", {{"bos_token", "<s>"}, {"eos_token", "</s>"}});
  if (!parsed) return;
  static const Json request =
      Json::parse(R"({"tools": [{"function": {"name": "f", "minimum": 0.5}}], "messages": [
      {"role": "system", "content": " Be brief.\n"}, {"role": "user", "content": "Où? 語 😀"},
      {"role": "assistant", "content": "<think>a</think>b", "reasoning_content": "c",
       "tool_calls": [{"function": {"name": "f", "arguments": {"n": [1, null]}}}]},
      {"role": "user", "content": ""}]})",
                  "request");
  const RenderedChat chat =
      parsed->render_chat({request.at("messages").items(), request.at("tools")}, true, 0);
  require(utf8::valid_size(chat.text) == chat.text.size(), "the text is UTF-8");
  size_t done = 0;
  for (const auto& [begin, end] : chat.from_messages) {
    require(done <= begin && begin < end && end <= chat.text.size(), "the ranges are in order, in the text");
    done = end + 1;
  }
}

}  // namespace ck::fuzz
