// The input is a letter that chooses a family, and what its model writes when it has been given tools.
#include "families.hpp"
#include "fuzzer.hpp"
#include "generate/request_json.hpp"
#include "grammar/matcher.hpp"
#include "support/json_parser.hpp"
#include "support/text_file.hpp"
#include "support/utf8.hpp"

namespace ck::fuzz {
namespace {

const PreparedRequest& request_to(size_t family) {
  static const std::vector<PreparedRequest> requests = [] {
    const std::string text = fmt::format(
        R"({{"messages": [{{"role": "user", "content": "Hi"}}], "tools": {}}})", test::weather_tools);
    std::vector<PreparedRequest> all;
    for (const Language& language : family_languages())
      all.push_back(read_request(Json::parse(text, "request"), language));
    return all;
  }();
  return requests[family];
}

/// Nothing if the parser refuses it.
std::optional<Reply> parse(const Tokenizer& tokenizer, const ReplyOptions& options, std::string_view written,
                           bool is_whole) {
  ReplyParser parser(tokenizer, options);
  std::string coded;
  TextStream stream(tokenizer);
  for (const TokenId id : tokenizer.encode(written, {.add_special_tokens = false})) {
    const std::optional<char> code = parser.markers().code_of(id);
    coded += code ? std::string(1, *code) : stream.push(id);
  }
  Reply reply;
  try {
    for (std::string_view rest = coded; !rest.empty();) {
      const size_t size = is_whole ? rest.size() : utf8::front(rest).size;
      parser.push(rest.substr(0, size), reply);
      rest.remove_prefix(size);
    }
    parser.finish(reply);
  } catch (const Error&) {
    return std::nullopt;
  }
  return reply;
}

std::string parts_of(const std::optional<Reply>& reply) {
  if (!reply) return "refused";
  std::string text = reply->text + '|' + reply->reasoning + '|' + reply->content;
  for (const ToolCall& call : reply->calls) text += '|' + call.name + '|' + call.arguments;
  return text;
}

bool is_json_object(const std::string& text) {
  try {
    return parse_json(text).is_object();
  } catch (const Error&) {
    // Valid JSON may still be too deep for this parser.
    return std::ranges::count(text, '[') + std::ranges::count(text, '{') >= Json::max_depth;
  }
}

}  // namespace

std::vector<std::string> sources() {
  return {"core/language/reply_formats.cpp", "core/language/tag_reader.hpp",
          "core/language/value_reader.cpp"};
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (const test::ChatFamily& family : test::chat_families()) {
    const std::string start =
        static_cast<char>('a' + inputs.size() / 2) + family.before_thought + "So" + family.after_thought;
    inputs.push_back(start + family.calls);
    inputs.push_back(start + R"(It is {"a": [1.5e3, True, None, "\ud83d\ude00\n"]})");
  }
  return inputs;
}

void run(std::string_view input) {
  if (input.empty()) return;
  const size_t family = static_cast<uint8_t>(input[0] - 'a') % family_languages().size();
  const Language& language = family_languages()[family];
  const Tokenizer& tokenizer = *language.tokenizer();
  const auto& [prompt, settings] = request_to(family);
  const std::string_view written = input.substr(1);
  const std::vector<TokenId> tokens = tokenizer.encode(written, {.add_special_tokens = false});

  const ReplyOptions options{true, prompt.start, false, settings.plan};
  const std::optional<Reply> reply = parse(tokenizer, options, written, true);
  require(parts_of(reply) == parts_of(parse(tokenizer, options, written, false)),
          "the split does not matter");
  require(utf8::valid_size(parts_of(reply)) == parts_of(reply).size(), "all parts are whole characters");

  grammar::Matcher matcher(settings.plan->grammar, language.vocabulary());
  if (!std::ranges::all_of(tokens, [&](TokenId id) { return matcher.accept(id); })) return;
  require(reply.has_value(), "the parser takes all that the grammar allows");
  if (!matcher.may_end()) return;
  for (const ToolCall& call : reply->calls)
    require(is_json_object(call.arguments), "a whole call has an object");
}

}  // namespace ck::fuzz
