#include "generate/request_json.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "support/json_parser.hpp"
#include "support/utf8.hpp"

namespace ck {
namespace {

namespace json = boost::json;

constexpr int64_t max_int32 = std::numeric_limits<int32_t>::max();

struct Unimplemented {
  std::string_view key;
  /// As JSON, the value that asks for nothing. An empty text, list or object never asks for anything.
  std::string_view harmless = {};
  /// The key that does the same here.
  std::string_view instead = {};
};

// clang-format off
constexpr auto unimplemented = std::to_array<Unimplemented>({
    // OpenAI's
    {"n", "1"}, {"best_of", "1"}, {"suffix"}, {"tools"}, {"functions"}, {"response_format", R"({"type":"text"})"},
    {"tool_choice", R"("none")"}, {"function_call", R"("none")"}, {"modalities", R"(["text"])"}, {"audio"},
    {"verbosity"}, {"web_search_options"}, {"reasoning_effort", "", "chat_template_kwargs"},
    {"max_output_tokens", "", "max_tokens"}, {"instructions", "", "messages"},
    // vLLM's and transformers'
    {"min_tokens", "0"}, {"min_new_tokens", "0"}, {"stop_token_ids"}, {"bad_words"}, {"allowed_token_ids"},
    {"use_beam_search", "false"}, {"num_beams", "1"}, {"length_penalty", "1"}, {"no_repeat_ngram_size", "0"},
    {"typical_p", "1"}, {"truncate_prompt_tokens"}, {"include_stop_str_in_output", "false"},
    {"skip_special_tokens", "true"}, {"add_special_tokens"}, {"add_generation_prompt", "true"},
    {"continue_final_message", "false"}, {"chat_template"}, {"documents"}, {"structured_outputs"},
    {"guided_json"}, {"guided_regex"}, {"guided_choice"}, {"guided_grammar"}, {"images"},
    {"prompt_logprobs", "", "echo"}, {"do_sample", "", "temperature"}, {"max_new_tokens", "", "max_tokens"},
    {"max_length", "", "max_tokens"}, {"stop_strings", "", "stop"}, {"stop_sequences", "", "stop"},
    {"enable_thinking", "", "chat_template_kwargs"}, {"system", "", "messages"},
    // llama.cpp's
    {"grammar"}, {"json_schema"}, {"mirostat", "0"}, {"dry_multiplier", "0"}, {"xtc_probability", "0"},
    {"dynatemp_range", "0"}, {"top_n_sigma", "-1"}, {"lora"}, {"n_predict", "", "max_tokens"},
    {"n_probs", "0", "top_logprobs"}, {"repeat_penalty", "1", "repetition_penalty"},
});
// clang-format on

bool asks_for_nothing(const Json& value, std::string_view harmless) {
  const std::string text = value.is_number() ? fmt::format("{}", value.number()) : value.dump();
  return text == harmless || text == R"("")" || text == "[]" || text == "{}";
}

void refuse_unimplemented(const Json& request) {
  for (const auto& [key, harmless, instead] : unimplemented) {
    const std::optional<Json> value = request.find(key);
    if (!value || asks_for_nothing(*value, harmless)) continue;
    // With no tools to choose from, there is no choice.
    if (key == "tool_choice" && value->dump() == R"("auto")") continue;
    value->reject(instead.empty() ? "this is not supported"
                                  : fmt::format(R"(this is not supported; use "{}")", instead));
  }
}

double number_within(const Json& value, double min, double max) {
  const double number = value.number();
  if (number < min || number > max)
    value.reject(fmt::format("{} is outside the range {} to {}", number, min, max));
  return number;
}

std::vector<SequenceBias> read_logit_bias(const Json& object) {
  std::vector<SequenceBias> biases;
  for (const auto& [key, bias] : object.members()) {
    TokenId token = -1;
    if (std::from_chars(key.data(), key.data() + key.size(), token).ptr != key.data() + key.size() ||
        token < 0)
      bias.reject("the key is not a token id");
    biases.push_back({{token}, static_cast<float>(number_within(bias, -100, 100))});
  }
  return biases;
}

std::vector<std::string> read_stops(const Json& stop) {
  std::vector<std::string> stops;
  for (const Json& item : stop.is_array() ? stop.items() : std::vector{stop})
    stops.emplace_back(item.string());
  return stops;
}

void read_sampling(const Json& request, RequestSettings& settings) {
  const auto read = [&](std::string_view key, auto& setting, double min, double max) {
    if (const auto value = request.find(key)) setting = number_within(*value, min, max);
  };
  read("temperature", settings.temperature, 0, 1000);
  read("top_p", settings.top_p, 0, 1);
  read("min_p", settings.min_p, 0, 1);
  read("repetition_penalty", settings.repetition_penalty, 0.001, 1000);
  read("presence_penalty", settings.presence_penalty, -2, 2);
  read("frequency_penalty", settings.frequency_penalty, -2, 2);
  // vLLM writes -1 for all.
  if (const auto top_k = request.find("top_k"))
    settings.top_k = std::max<int64_t>(top_k->integer(-1, max_int32), 0);
  if (const auto seed = request.find("seed")) settings.seed = static_cast<uint64_t>(seed->integer());
  if (const auto bias = request.find("logit_bias")) settings.logit_bias = read_logit_bias(*bias);
}

// A chat has `logprobs` as true or false, and a completion has it as the count of `top_logprobs`.
void read_logprobs(const Json& request, RequestSettings& settings) {
  const std::optional<Json> logprobs = request.find("logprobs");
  if (logprobs) settings.logprobs = !logprobs->is_bool() || logprobs->boolean();
  if (logprobs && !logprobs->is_bool())
    settings.top_logprobs = logprobs->integer(0, RequestSettings::max_top_logprobs);
  if (const auto count = request.find("top_logprobs")) {
    settings.top_logprobs = count->integer(0, RequestSettings::max_top_logprobs);
    if (settings.top_logprobs > 0 && !settings.logprobs) count->reject(R"(this needs "logprobs": true)");
  }
  settings.prompt_logprobs = request.boolean_or("echo", settings.prompt_logprobs);
}

// Most templates would print a list of parts as Python does.
Json with_plain_content(const Json& message) {
  constexpr std::array<std::string_view, 5> roles{"system", "developer", "user", "assistant", "tool"};
  const Json role = message.at("role");
  if (std::ranges::count(roles, role.string()) == 0)
    role.reject(
        fmt::format("expected system, developer, user, assistant or tool, found {:.40}", role.dump()));
  for (const std::string_view key : {"audio", "images", "function_call"}) {
    if (const auto value = message.find(key); value && !asks_for_nothing(*value, ""))
      value->reject("this is not supported");
  }
  if (!message.find("content") && message.find("tool_calls")) return message;
  const Json content = message.at("content");
  if (content.is_string()) return message;
  if (!content.is_array()) content.reject("expected a string or a list of parts");
  std::string text;
  for (const Json& part : content.items()) {
    if (part.string_or("type", "text") != "text") part.at("type").reject("only text is supported");
    text += part.at("text").string();
  }
  json::value plain = parse_json(message.dump());
  plain.as_object()["content"] = text;
  return Json::parse(json::serialize(plain), "a message");
}

// The first of a prompt has nothing before it, and so is null.
void add_scores(json::object& fields, const std::string& prefix, const std::vector<TokenScore>& scores,
                size_t unscored) {
  json::array numbers(unscored);
  json::array tops(unscored);
  for (const TokenScore& score : scores) {
    numbers.emplace_back(score.logprob);
    json::array& top = tops.emplace_back(json::array()).as_array();
    for (const auto& [token, logprob] : score.best)
      top.emplace_back(json::object{{"token", token}, {"logprob", logprob}});
  }
  fields[prefix + "logprobs"] = std::move(numbers);
  if (!scores.empty() && !scores.front().best.empty()) fields[prefix + "top_logprobs"] = std::move(tops);
}

// A message may quote a path, or a part of a value, that is not whole characters.
std::string as_valid_text(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const utf8::Character next = utf8::front(bytes);
    text += next.valid() ? bytes.substr(0, next.size) : utf8::replacement_character;
    bytes.remove_prefix(next.size);
  }
  return text;
}

}  // namespace

Prompt read_chat(const Json& chat, const Language& language) {
  const Json messages = chat.is_array() ? chat : chat.at("messages");
  Chat read;
  for (const Json& message : messages.items()) read.messages.push_back(with_plain_content(message));
  if (read.messages.empty()) messages.reject("there is no message");
  if (!chat.is_array()) read.arguments = chat.find("chat_template_kwargs");
  if (read.arguments && !read.arguments->is_object()) read.arguments->reject("expected an object");
  if (!language.chats()) messages.reject("messages need a chat template, and none is in use");
  return {language.encode(read), true};
}

Prompt read_prompt(const Json& request, const Language& language) {
  const std::optional<Json> prompt = request.find("prompt");
  const std::optional<Json> tokens = request.find("tokens");
  const bool chats = request.find("messages").has_value();
  if (std::ranges::count(std::array{chats, prompt.has_value(), tokens.has_value()}, true) != 1)
    request.reject(R"(a request needs exactly one of "messages", "prompt" and "tokens")");
  if (chats) return read_chat(request, language);
  if (prompt && !prompt->is_array()) return {language.encode(prompt->string())};
  Prompt ids;
  for (const Json& id : (prompt ? prompt : tokens)->items())
    ids.tokens.push_back(static_cast<TokenId>(id.integer(0, max_int32)));
  return ids;
}

RequestSettings read_settings(const Json& request, RequestSettings settings) {
  refuse_unimplemented(request);
  for (const std::string_view key : {"max_tokens", "max_completion_tokens"}) {
    if (const auto count = request.find(key)) settings.max_tokens = count->integer(0, max_int32);
  }
  if (const auto stop = request.find("stop")) settings.stop = read_stops(*stop);
  settings.ignore_eos = request.boolean_or("ignore_eos", settings.ignore_eos);
  read_sampling(request, settings);
  read_logprobs(request, settings);
  return settings;
}

PreparedRequest read_request(const Json& request, const Language& language, RequestSettings defaults) {
  if (request.is_array()) return {read_chat(request, language), std::move(defaults)};
  RequestSettings settings = read_settings(request, std::move(defaults));
  return {read_prompt(request, language), std::move(settings)};
}

json::object to_json(const Generation& result) {
  json::object fields{{"prompt_tokens", json::array(result.prompt.begin(), result.prompt.end())},
                      {"tokens", json::array(result.tokens.begin(), result.tokens.end())},
                      {"text", result.text},
                      {"finish_reason", name_of(result.finish)},
                      {"seed", static_cast<int64_t>(result.seed)},
                      {"prefill_seconds", result.prefill_seconds},
                      {"decode_seconds", result.decode_seconds},
                      {"cached_tokens", result.cached},
                      {"drafted_tokens", result.drafted},
                      {"accepted_tokens", result.accepted}};
  if (result.scores) add_scores(fields, "", *result.scores, 0);
  if (result.prompt_scores) add_scores(fields, "prompt_", *result.prompt_scores, 1);
  return fields;
}

json::object error_to_json(std::string_view message) { return {{"error", as_valid_text(message)}}; }

}  // namespace ck
