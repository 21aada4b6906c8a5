#include "generate/request_json.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include <boost/json/value.hpp>

#include "generate/reply_plan_json.hpp"
#include "grammar/vocabulary.hpp"
#include "language/chat_messages.hpp"
#include "language/chat_prompt.hpp"
#include "language/reply_grammar.hpp"
#include "language/tool_support.hpp"
#include "support/json_error.hpp"
#include "support/valid_text.hpp"
#include "text/text_cutter.hpp"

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
    {"n", "1"}, {"best_of", "1"}, {"suffix"}, {"functions", "", "tools"}, {"function_call", R"("none")", "tool_choice"},
    {"modalities", R"(["text"])"}, {"audio"}, {"verbosity", R"("medium")"}, {"web_search_options"},
    {"max_output_tokens", "", "max_tokens"}, {"instructions", "", "messages"},
    // vLLM's and transformers'
    {"min_tokens", "0"}, {"min_new_tokens", "0"}, {"stop_token_ids"}, {"bad_words"}, {"allowed_token_ids"},
    {"use_beam_search", "false"}, {"num_beams", "1"}, {"length_penalty", "1"}, {"no_repeat_ngram_size", "0"},
    {"typical_p", "1"}, {"truncate_prompt_tokens"}, {"include_stop_str_in_output", "false"},
    {"skip_special_tokens", "true"}, {"add_special_tokens"},
    {"chat_template"}, {"documents"}, {"structured_outputs", "", "response_format"},
    {"guided_json", "", "response_format"}, {"guided_regex"}, {"guided_choice"}, {"guided_grammar"}, {"images"},
    {"prompt_logprobs", "", "echo"}, {"do_sample", "", "temperature"}, {"max_new_tokens", "", "max_tokens"},
    {"max_length", "", "max_tokens"}, {"stop_strings", "", "stop"}, {"stop_sequences", "", "stop"},
    {"enable_thinking", "", "chat_template_kwargs"}, {"system", "", "messages"},
    // OpenRouter's, Anthropic's and ollama's
    {"reasoning", "", "reasoning_effort"}, {"thinking", "", "reasoning_effort"}, {"think", "", "reasoning_effort"},
    {"top_a", "0"},
    // llama.cpp's
    {"grammar"}, {"json_schema", "", "response_format"}, {"mirostat", "0"},
    {"dry_multiplier", "0"}, {"xtc_probability", "0"},
    {"dynatemp_range", "0"}, {"top_n_sigma", "-1"}, {"lora"}, {"n_predict", "", "max_tokens"},
    {"n_probs", "0", "top_logprobs"}, {"repeat_penalty", "1", "repetition_penalty"},
    {"repeat_last_n", "-1"}, {"samplers"}, {"adaptive_target", "-1"}, {"n_cmpl", "1"},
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
    value->reject(instead.empty() ? "this is not supported"
                                  : fmt::format(R"(this is not supported; use "{}")", instead));
  }
}

/// Runs `action`, and lays what it refuses at the door of `value`.
decltype(auto) blaming(const Json& value, const auto& action) {
  try {
    return action();
  } catch (const JsonError&) {
    throw;
  } catch (const Error& error) {
    value.reject(error.what(), error.remedy());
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
  blaming(stop, [&] { return TextCutter(stops); });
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

std::vector<TokenId> read_prediction(const Json& prediction, const Language& language) {
  if (prediction.string_or("type", "content") != "content") prediction.at("type").reject("expected content");
  const std::string text = plain_content(prediction.at("content"));
  return blaming(prediction, [&] {
    return language.required_tokenizer().encode(text,
                                                {.add_special_tokens = false, .literal = {{0, text.size()}}});
  });
}

void read_settings(const Json& request, const Language& language, RequestSettings& settings) {
  refuse_unimplemented(request);
  for (const std::string_view key : {"max_tokens", "max_completion_tokens"}) {
    if (const auto count = request.find(key)) settings.max_tokens = count->integer(0, max_int32);
  }
  if (const auto stop = request.find("stop")) settings.stop = read_stops(*stop);
  settings.ignore_eos = request.boolean_or("ignore_eos", settings.ignore_eos);
  read_sampling(request, settings);
  read_logprobs(request, settings);
  if (const auto prediction = request.find("prediction"))
    settings.prediction = read_prediction(*prediction, language);
  // vLLM's name, and llama.cpp's two.
  for (const std::string_view key :
       {"thinking_token_budget", "reasoning_budget_tokens", "thinking_budget_tokens"}) {
    if (const auto count = request.find(key); count && count->integer(-1, max_int32) >= 0)
      settings.reasoning_budget = count->integer();
  }
  if (const auto salt = request.find("cache_salt")) {
    if (salt->string().size() > RequestSettings::max_salt_bytes)
      salt->reject(fmt::format("it is over the limit of {} bytes", RequestSettings::max_salt_bytes));
    settings.cache_salt = salt->string();
  }
}

ChatRequest chat_in(const Json& request, const ReplyPlan& plan) {
  const ChatRequest chat{.messages = request.at("messages"),
                         .tools = plan.tools.empty() ? std::nullopt : request.find("tools"),
                         .arguments = request.find("chat_template_kwargs"),
                         .reasoning_effort = request.find("reasoning_effort"),
                         .continues = request.boolean_or("continue_final_message", false)};
  if (chat.continues && plan.is_forced())
    request.at("continue_final_message").reject("this does not go with a schema or a forced call");
  if (!chat.continues && !request.boolean_or("add_generation_prompt", true))
    request.at("add_generation_prompt").reject(R"(this is not supported without "continue_final_message")");
  return chat;
}

/// `start` is for the grammar.
void set_plan(ReplyPlan plan, const Language& language, ReplyStart start, PreparedRequest& request) {
  request.settings.plan = nullptr;
  if (plan.tools.empty() && !plan.schema) return;
  if (!plan.tools.empty()) {
    plan.format = language.tool_support().format;
    plan.has_one_call |= plan.format->has_one_call;
  }
  plan.grammar = reply_grammar(plan, language.required_tokenizer(), request.prompt.is_chat, start);
  plan.valid_calls = valid_calls_grammar(plan);
  // Or the thread that steps the model would have to.
  language.vocabulary().index();
  request.settings.plan = std::make_shared<const ReplyPlan>(std::move(plan));
}

/// Returns where the reply starts, for a model that is not to be offered reasoning it knows nothing of.
ReplyStart read_chat(const ChatRequest& chat, const Language& language, Prompt& prompt) {
  if (!language.chats()) chat.messages.reject("messages need a chat template, and none is in use");
  ChatPrompt read = blaming(chat.messages, [&] { return chat_prompt(chat, language); });
  prompt = {std::move(read.tokens), true, read.start, chat.continues};
  return read.start == ReplyStart::fresh && !read.may_reason ? ReplyStart::answer : read.start;
}

std::vector<TokenId> read_completion(const Json& request, const Language& language) {
  const std::optional<Json> prompt = request.find("prompt");
  if (prompt && !prompt->is_array())
    return blaming(*prompt, [&] { return language.encode(prompt->string()); });
  std::vector<TokenId> ids;
  for (const Json& id : (prompt ? *prompt : request.at("tokens")).items())
    ids.push_back(static_cast<TokenId>(id.integer(0, max_int32)));
  return ids;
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

json::array calls_to_json(const std::vector<ToolCall>& calls) {
  json::array list;
  for (const auto& [id, name, arguments] : calls) {
    const json::object function{{"name", name}, {"arguments", arguments}};
    list.emplace_back(json::object{{"id", id}, {"type", "function"}, {"function", function}});
  }
  return list;
}

}  // namespace

PreparedRequest read_request(const Json& request, const Language& language, RequestSettings defaults) {
  PreparedRequest read{{}, std::move(defaults)};
  ReplyPlan plan{.schema = read.settings.schema};
  ReplyStart start = ReplyStart::answer;
  if (request.is_array()) {
    start = read_chat({request}, language, read.prompt);
  } else {
    read_settings(request, language, read.settings);
    const auto has = [&](std::string_view key) { return request.find(key).has_value(); };
    if (std::ranges::count(std::array{has("messages"), has("prompt"), has("tokens")}, true) != 1)
      request.reject(R"(a request needs exactly one of "messages", "prompt" and "tokens")");
    plan = read_plan(request, plan.schema);
    if (has("messages")) {
      start = read_chat(chat_in(request, plan), language, read.prompt);
    } else {
      if (!plan.tools.empty()) request.at("tools").reject(R"(tools need "messages")");
      read.prompt.tokens = read_completion(request, language);
    }
  }
  blaming(request, [&] { set_plan(std::move(plan), language, start, read); });
  return read;
}

PreparedRequest prepare_request(std::vector<TokenId> tokens, const Language& language,
                                RequestSettings settings) {
  PreparedRequest request{{std::move(tokens)}, std::move(settings)};
  set_plan({.schema = request.settings.schema}, language, ReplyStart::answer, request);
  return request;
}

json::object to_json(const Generation& result) {
  json::object fields{{"prompt_tokens", json::array(result.prompt.begin(), result.prompt.end())},
                      {"tokens", json::array(result.tokens.begin(), result.tokens.end())},
                      {"text", result.text},
                      {"reasoning", result.reasoning},
                      {"content", result.content},
                      {"tool_calls", calls_to_json(result.calls)},
                      {"finish_reason", name_of(result.finish)},
                      {"seed", static_cast<int64_t>(result.seed)},
                      {"prefill_seconds", result.prefill_seconds},
                      {"decode_seconds", result.decode_seconds},
                      {"cached_tokens", result.cached},
                      {"drafted_tokens", result.drafted},
                      {"accepted_tokens", result.accepted},
                      {"reasoning_tokens", result.reasoning_tokens},
                      {"accepted_prediction_tokens", result.accepted_prediction},
                      {"rejected_prediction_tokens", result.rejected_prediction}};
  if (!result.stop_string.empty()) fields["stop_string"] = result.stop_string;
  if (result.scores) add_scores(fields, "", *result.scores, 0);
  if (result.prompt_scores) add_scores(fields, "prompt_", *result.prompt_scores, 1);
  return fields;
}

json::object error_to_json(std::string_view message) { return {{"error", as_valid_text(message)}}; }

}  // namespace ck
