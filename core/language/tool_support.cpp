#include "language/tool_support.hpp"

#include <algorithm>

#include <boost/json/value.hpp>

#include "language/chat_draft.hpp"
#include "language/language.hpp"
#include "language/reply_stream.hpp"
#include "support/json_parser.hpp"
#include "support/utf8.hpp"

namespace ck {
namespace {

constexpr std::string_view probe_name = "probed_function";
constexpr std::string_view probe_question = "ProbedQuestion";
constexpr std::string_view probe_answer = "ProbedAnswer";
constexpr std::string_view probe_argument = "Probed argument";
constexpr std::string_view probe_result = "ProbedResult";

constexpr std::string_view probe_schema = R"({"type": "object", "required": ["text"], "properties": {
    "count": {"type": "integer", "description": "A count"}, "text": {"type": "string", "description": "A text"}}})";

boost::json::object probe_arguments() { return {{"count", 3}, {"text", probe_argument}}; }

/// A question with one tool, and what follows it.
std::string render_probe(const Language& language, ToolPlace place, const boost::json::array& after = {}) {
  const boost::json::object function{
      {"name", probe_name}, {"description", "A function"}, {"parameters", parse_json(probe_schema)}};
  ChatDraft draft;
  draft.messages.emplace_back(boost::json::object{{"role", "user"}, {"content", probe_question}});
  draft.messages.insert(draft.messages.end(), after.begin(), after.end());
  draft.tools.emplace_back(boost::json::object{{"type", "function"}, {"function", function}});
  return language.chat_template().prompt_for_chat(draft.for_template(place)).text;
}

boost::json::array call_and_result() {
  constexpr std::string_view id = "probe1234";
  const boost::json::object function{{"name", probe_name}, {"arguments", probe_arguments()}};
  boost::json::array calls;
  calls.emplace_back(boost::json::object{{"id", id}, {"type", "function"}, {"function", function}});
  return {boost::json::object{{"role", "assistant"}, {"content", ""}, {"tool_calls", calls}},
          boost::json::object{
              {"role", "tool"}, {"content", probe_result}, {"tool_call_id", id}, {"name", probe_name}}};
}

boost::json::array plain_answer() {
  return {boost::json::object{{"role", "assistant"}, {"content", probe_answer}},
          boost::json::object{{"role", "user"}, {"content", "Thanks"}}};
}

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// What follows the question, up to the end of the first call.
Reply parse_probe(const Tokenizer& tokenizer, const CallFormat& format, std::string_view rendered) {
  const auto plan = std::make_shared<ReplyPlan>(
      ReplyPlan{.format = &format,
                .tools = {{std::string(probe_name), Json::parse(probe_schema, "the probe")}},
                .choice = ReplyPlan::Choice::automatic});
  ReplyStream stream(tokenizer, {.is_chat = true, .plan = plan});
  Reply reply;
  const size_t question = rendered.rfind(probe_question);
  const std::string_view after =
      rendered.substr(question == std::string_view::npos ? 0 : question + probe_question.size());
  for (const TokenId id : tokenizer.encode(after, {.add_special_tokens = false, .is_chat = true})) {
    stream.push(id, reply);
    if (!reply.calls.empty() && !stream.is_in_markup()) return reply;
  }
  reply.calls.clear();
  return reply;
}

/// A template may give only its last reply an empty reasoning.
std::string bare_content(const Reply& reply, const ReasoningFormat& reasoning) {
  std::string text = reply.content;
  for (const std::string& marker : {reasoning.open, reasoning.close}) {
    if (!marker.empty()) text = utf8::replace_all(text, marker, "");
  }
  std::erase_if(text, is_white_space);
  return text;
}

// Another family's format may have one of ours within it, so nothing but the call may be left over.
bool is_written_in(const CallFormat& format, const Tokenizer& tokenizer, std::string_view called,
                   std::string_view answered) {
  if (!format.quote.empty() && !tokenizer.find(format.quote)) return false;
  const ReasoningFormat reasoning = ReasoningFormat::of(tokenizer);
  if (format.is_in_channels != reasoning.channels.has_value()) return false;
  try {
    const Reply reply = parse_probe(tokenizer, format, called);
    if (reply.calls.size() != 1 || parse_json(reply.calls[0].arguments) != probe_arguments()) return false;
    return bare_content(parse_probe(tokenizer, format, answered), reasoning)
        .starts_with(bare_content(reply, reasoning));
  } catch (const Error&) {
    return false;
  }
}

const CallFormat* first_format(const auto& fits) {
  const auto found = std::ranges::find_if(call_formats(), fits);
  return found == call_formats().end() ? nullptr : &*found;
}

ToolSupport probe_calls(const Language& language, ToolPlace place, std::string_view prompt) {
  const Tokenizer& tokenizer = *language.tokenizer();
  const std::string called = render_probe(language, place, call_and_result());
  if (!holds(called, probe_result))
    return {.problem = "the model's chat template leaves the results of tools out"};
  ToolSupport support{.place = place, .needs_written_calls = !holds(called, probe_argument)};
  if (support.needs_written_calls) {
    support.format = first_format([&](const CallFormat& format) {
      return (!format.told_by.empty() && holds(prompt, format.told_by)) ||
             (!format.known_by.empty() && tokenizer.find(format.known_by));
    });
  } else {
    const std::string answered = render_probe(language, place, plain_answer());
    support.format = first_format(
        [&](const CallFormat& format) { return is_written_in(format, tokenizer, called, answered); });
  }
  if (support.format == nullptr)
    return {.problem = "the model writes its calls in a format that is not supported"};
  return support;
}

}  // namespace

ToolSupport ToolSupport::probe(const Language& language) {
  try {
    for (const ToolPlace place : {ToolPlace::usual, ToolPlace::xml_tools, ToolPlace::system_message}) {
      if (place == ToolPlace::system_message && !language.chat_template().mentions("tools")) break;
      const std::string prompt = render_probe(language, place);
      if (holds(prompt, probe_name)) return probe_calls(language, place, prompt);
    }
  } catch (const Error& error) {
    return {.problem = fmt::format("the model's chat template fails on a chat with tools: {}", error.what())};
  }
  return {.problem = "the model's chat template has no place for tools, so the model would never see them"};
}

}  // namespace ck
