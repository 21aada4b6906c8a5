// The input is {"path": ..., "body": ..., "reply": ...}: a request to ckserve's routes, and what the model
// would like to answer. Without a body it is a GET.
#include <array>
#include <variant>

#include "../apps/http_api/chat_template.hpp"
#include "fuzzer.hpp"
#include "http_api/routes.hpp"
#include "inputs.hpp"
#include "support/utf8.hpp"

namespace ck::fuzz {
namespace {

using namespace http_api;

constexpr int64_t vocab = 484;
constexpr int64_t context = 600;
constexpr size_t max_steps = 120;

Language agent_language() {
  const fs::path folder = empty_folder();
  fs::copy(fixture("tokenizers/qwen/tokenizer.json"), folder);
  write_file(folder / "tokenizer_config.json", R"({"eos_token": "<|im_end|>"})");
  write_file(folder / "chat_template.jinja", test::agent_template);
  return {folder, true};
}

EncoderLanguage encoder_language(std::string_view name) {
  return EncoderLanguage(open_model(fixture("encoders") / name, {}));
}

std::span<const ServedModel> served_models() {
  static const Language language = agent_language();
  static const std::array encoders{encoder_language("bert"), encoder_language("bert_reranker")};
  static const std::array<ServedModel, 3> models{
      {{.name = "chat", .language = &language, .context = context, .vocab = vocab, .defaults = {.seed = 1}},
       {.name = "vectors", .encoder = &encoders[0]},
       {.name = "scores", .encoder = &encoders[1]}}};
  return models;
}

void require_json(std::string_view text) {
  require(utf8::valid_size(text) == text.size() && as_object(text), "the client gets a JSON object");
}

void require_events(std::string_view stream) {
  while (!stream.empty()) {
    if (stream.starts_with("event: ")) stream.remove_prefix(stream.find('\n') + 1);
    const size_t end = stream.find('\n');
    require(stream.starts_with("data: ") && end < stream.size() && end == stream.find("\n\n"),
            "an event has one line of data");
    if (const std::string_view data = stream.substr(6, end - 6); data != "[DONE]") require_json(data);
    stream.remove_prefix(end + 2);
  }
}

std::string answer(Exchange& exchange, size_t index, const Submission& submission,
                   std::span<const TokenId> script) {
  std::vector<TokenId> tokens = submission.prompt.tokens;
  require(!tokens.empty() && std::ssize(tokens) <= context && std::ranges::max(tokens) < vocab,
          "the model can take the prompt");
  Request request(*served_models()[exchange.model()].language, submission.prompt, submission.settings,
                  {.context = context}, {});
  std::vector<float> logits(vocab);
  for (int64_t position = 0; request.wants_prompt_logits() && position < std::ssize(tokens); ++position)
    request.take_prompt_logits(position, logits);
  std::string stream;
  for (size_t step = 0; step < max_steps / (1 + 10 * index); ++step) {
    std::ranges::fill(logits, 0);
    logits[script[std::min(step, script.size() - 1)]] = 20;
    const std::optional<TokenId> token = request.choose(tokens, logits);
    if (!token) break;
    tokens.push_back(*token);
    if (step % 3 == 0) stream += exchange.update(index, request.result());
    if (step == 7) stream += exchange.keep_alive();
  }
  request.end({});
  return stream + exchange.update(index, request.result());
}

void generate(Exchange& exchange, std::string_view reply) {
  const Tokenizer& tokenizer = *served_models().front().language->tokenizer();
  const std::vector<TokenId> script = tokenizer.encode(fmt::format("{}<|im_end|>", reply));
  const std::vector<Submission> submissions = exchange.take_submissions();
  std::string stream = exchange.keep_alive();
  for (size_t index = 0; index < submissions.size(); ++index)
    stream += answer(exchange, index, submissions[index], script);
  require(exchange.done() && stream.empty() != exchange.streams(), "the exchange ends with its submissions");
  require_events(stream);
  if (!exchange.streams()) require_json(exchange.response().body);
}

void finish(Outcome outcome, std::string_view reply) {
  if (const auto* response = std::get_if<Response>(&outcome)) {
    require(response->status < 500, "bad input is the client's error");
    require_json(response->body);
  } else if (const auto* exchange = std::get_if<std::unique_ptr<Exchange>>(&outcome)) {
    generate(**exchange, reply);
  } else {
    const EncoderExchange& encoding = *std::get<std::unique_ptr<EncoderExchange>>(outcome);
    require_json(encoding.respond(encoding.job).body);
  }
}

}  // namespace

std::vector<std::string> sources() { return {"apps/ckserve/api", "core/generate/request_json.cpp"}; }

std::vector<std::string> seeds() {
  const std::string_view call =
      R"("<think>a</think>b<tool_call>\n{\"name\": \"f\", \"arguments\": {\"x\": \"é\"}}\n</tool_call>c")";
  std::vector<std::string> all;
  for (
      const auto& [path, body] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
          {"/v1/chat/completions",
           R"("messages": [{"role": "user", "content": "hi"}], "n": 2, "logprobs": true,
              "top_logprobs": 1, "stream_options": {"include_usage": true}, "prediction": {"content": "b"},
              "tools": [{"type": "function", "function": {"name": "f"}}], "model": "chat")"},
          {"/v1/completions",
           R"("prompt": ["a é", [1, 2]], "echo": true, "logprobs": 1, "max_tokens": 9, "stop": "b")"},
          {"/v1/responses",
           R"("instructions": "s", "input": [{"role": "user", "content": [{"type": "input_text", "text": "a"}]},
              {"type": "reasoning", "summary": [{"type": "summary_text", "text": "r"}]},
              {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
              {"type": "function_call_output", "call_id": "1", "output": "2"}], "reasoning": {"effort": "low"},
              "tools": [{"type": "function", "name": "f"}, {"type": "namespace", "name": "n", "tools": []}])"},
          {"/v1/responses",
           R"("input": "a", "text": {"format": {"type": "json_schema", "schema": {"type": "array"}}})"},
          {"/v1/messages",
           R"("system": [{"type": "text", "text": "s"}], "thinking": {"type": "enabled"}, "messages": [
              {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f", "input": {}}]},
              {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "2"},
                {"type": "document", "source": {"type": "text", "data": "d"}}]}],
              "tools": [{"name": "f", "input_schema": {}}], "tool_choice": {"type": "any"}, "stop_sequences": ["z"])"},
          {"/v1/messages/count_tokens",
           R"("messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}])"},
          {"/v1/embeddings",
           R"("input": ["a", "b"], "dimensions": 2, "encoding_format": "base64", "input_type": "query")"},
          {"/v1/rerank", R"("query": "a", "documents": ["b", {"text": "c"}], "top_n": 1, "truncate": false)"},
          {"/classify", R"("input": "a", "raw_scores": true)"},
          {"/tokenize", R"("content": "a é", "with_pieces": true, "return_token_strs": true)"},
          {"/detokenize", R"("tokens": [1, 481])"}}) {
    for (const bool streams : {false, true})
      all.push_back(fmt::format(R"({{"path": "{}", "body": {{{}, "stream": {}}}, "reply": {}}})", path, body,
                                streams, call));
  }
  for (const std::string_view path : {"/v1/models", "/v1/models/ch%61t", "/tokenizer_info?model=chat"})
    all.push_back(fmt::format(R"({{"path": "{}"}})", path));
  return all;
}

void run(std::string_view input) {
  // What is no such object tries the reader of JSON.
  json::object call = as_object(input).value_or(json::object{{"path", "/v1/messages"}, {"body", input}});
  const std::string_view method = call.contains("body") ? "POST" : "GET";
  const std::string reply = content_of(call["reply"]);
  try {
    finish(route(method, content_of(call["path"]), content_of(call["body"]), served_models()), reply);
  } catch (const Error& error) {
    throw std::logic_error(fmt::format("every refusal comes as a response: {}", error.what()));
  }
}

}  // namespace ck::fuzz
