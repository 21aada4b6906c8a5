#include "scripted_server.hpp"

#include <boost/json/serialize.hpp>

#include "chat_template.hpp"
#include "http_api/token_texts.hpp"
#include "support/json_parser.hpp"

namespace ck::test {
namespace {

Language agent_language() {
  const TempDir folder;
  fs::copy(fixture("tokenizers/qwen/tokenizer.json"), folder.path());
  folder.write("tokenizer_config.json", R"({"eos_token": "<|im_end|>"})");
  folder.write("chat_template.jinja", agent_template);
  return {folder.path(), true};
}

/// The token is the likeliest by far, and then come 0, 1 and so on.
std::vector<float> logits_for(TokenId token) {
  std::vector<float> logits(ScriptedServer::vocab);
  for (size_t id = 0; id < logits.size(); ++id) logits[id] = -static_cast<float>(id);
  logits[token] = 5;
  return logits;
}

}  // namespace

json::value parsed(std::string_view text) { return parse_json(text); }

std::string at(const json::value& value, std::string_view pointer) {
  boost::system::error_code error;
  const json::value* found = value.find_pointer(pointer, error);
  return found != nullptr ? json::serialize(*found) : "absent";
}

std::string text_at(const json::value& value, std::string_view pointer) {
  boost::system::error_code error;
  const json::value* found = value.find_pointer(pointer, error);
  return found != nullptr && found->is_string() ? std::string(found->get_string()) : "";
}

std::string with(std::string_view object, std::string_view members) {
  return fmt::format("{}, {}}}", object.substr(0, object.size() - 1), members);
}

std::vector<Event> events_of(std::string_view stream) {
  std::vector<Event> events;
  while (!stream.empty()) {
    Event& event = events.emplace_back();
    if (stream.starts_with("event: ")) {
      event.name = stream.substr(7, stream.find('\n') - 7);
      stream.remove_prefix(stream.find('\n') + 1);
    }
    const size_t end = stream.find('\n');
    BOOST_TEST_REQUIRE((stream.starts_with("data: ") && end == stream.find("\n\n") && end < stream.size()));
    const std::string_view data = stream.substr(6, end - 6);
    event.data = data == "[DONE]" ? json::value("[DONE]") : parsed(data);
    stream.remove_prefix(end + 2);
  }
  return events;
}

ScriptedServer::ScriptedServer() {
  static const Language language = agent_language();
  models.push_back({.name = "tiny", .language = &language, .context = context, .vocab = vocab});
}

std::unique_ptr<http_api::Exchange> ScriptedServer::open(std::string_view path, std::string_view body) const {
  http_api::Outcome outcome = http_api::route("POST", path, body, models);
  if (const auto* response = std::get_if<http_api::Response>(&outcome)) BOOST_FAIL(response->body);
  return std::get<std::unique_ptr<http_api::Exchange>>(std::move(outcome));
}

std::string ScriptedServer::prompt(std::string_view path, std::string_view body) const {
  return http_api::TokenTexts(&tokenizer())
      .decode(open(path, body)->take_submissions().front().prompt.tokens);
}

RequestSettings ScriptedServer::settings(std::string_view path, std::string_view body) const {
  return open(path, body)->take_submissions().front().settings;
}

json::value ScriptedServer::whole(std::string_view path, std::string_view body,
                                  std::string_view reply) const {
  const auto exchange = open(path, body);
  BOOST_TEST(run(*exchange, reply, SIZE_MAX).empty());
  const http_api::Response response = exchange->response();
  BOOST_TEST(response.status == 200);
  return parsed(response.body);
}

std::vector<Event> ScriptedServer::stream(std::string_view path, std::string_view body,
                                          std::string_view reply, size_t stride) const {
  return events_of(run(*open(path, with(body, R"("stream": true)")), reply, stride));
}

json::value ScriptedServer::ask(std::string_view path, std::string_view body, int status) const {
  const http_api::Outcome outcome = http_api::route(body.empty() ? "GET" : "POST", path, body, models);
  const auto* response = std::get_if<http_api::Response>(&outcome);
  BOOST_TEST_REQUIRE(response != nullptr, body << " is accepted");
  BOOST_TEST(response->status == status, response->status << " for " << body << ": " << response->body);
  return parsed(response->body);
}

std::string ScriptedServer::refusal(std::string_view path, std::string_view body) const {
  return text_at(ask(path, body, 400), "/error/message");
}

// The last choice goes first, as it may in a batch.
std::string ScriptedServer::run(http_api::Exchange& exchange, std::string_view reply, size_t stride) const {
  std::vector<TokenId> script = tokenizer().encode(reply, {.add_special_tokens = false});
  script.push_back(tokenizer().find("<|im_end|>").value());
  const std::vector<http_api::Submission> submissions = exchange.take_submissions();
  std::string bytes;
  for (size_t index = submissions.size(); index-- > 0;) {
    BOOST_TEST(!exchange.done());
    const auto& [asked, options] = submissions[index];
    Request request(*models.front().language, asked, options, {.context = context}, {});
    std::vector<TokenId> tokens = asked.tokens;
    for (size_t position = 0; position < tokens.size() && request.wants_prompt_logits(); ++position) {
      request.take_prompt_logits(static_cast<int64_t>(position), logits_for(7));
      bytes += exchange.update(index, request.result());
    }
    for (size_t step = 0; const auto token = request.choose(tokens, logits_for(script.at(step))); ++step) {
      tokens.push_back(*token);
      if ((step + 1) % stride == 0) bytes += exchange.update(index, request.result());
    }
    request.end({.cached = cached});
    bytes += exchange.update(index, request.result());
  }
  BOOST_TEST(exchange.done());
  return bytes;
}

}  // namespace ck::test
