#include <array>

#include "chat_template.hpp"
#include "scripted_server.hpp"

namespace ck::test {
namespace {

/// A request to each route that generates, for a user's text.
std::array<std::pair<std::string_view, std::string>, 4> generating_requests(std::string_view text) {
  const std::string chat = fmt::format(R"({{"messages": [{{"role": "user", "content": "{}"}}]}})", text);
  return {{{"/v1/chat/completions", chat},
           {"/v1/messages", chat},
           {"/v1/responses", fmt::format(R"({{"input": "{}"}})", text)},
           {"/v1/completions", fmt::format(R"({{"prompt": "{}"}})", text)}}};
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(routes, ScriptedServer)

BOOST_AUTO_TEST_CASE(a_prompt_that_is_too_long_gets_400_before_any_stream) {
  for (const auto& [path, body] : generating_requests(std::string(context * 8, '7'))) {
    for (const std::string_view members : {R"("stream": false)", R"("stream": true)"}) {
      const json::value answer = ask(path, with(body, members), 400);
      BOOST_TEST(contains(text_at(answer, "/error/message"), "prompt is too long"));
      if (path != "/v1/messages") BOOST_TEST(text_at(answer, "/error/code") == "context_length_exceeded");
    }
  }
}

BOOST_AUTO_TEST_CASE(a_prompt_that_fills_the_context_can_only_be_scored) {
  const std::string full = fmt::format(R"({{"prompt": [{}]}})", fmt::join(std::vector(context, 1), ","));
  BOOST_TEST(contains(refusal("/v1/completions", full), "700 tokens > 699"));
  BOOST_TEST(settings("/v1/completions", with(full, R"("max_tokens": 0)")).max_tokens.value() == 0);
}

BOOST_AUTO_TEST_CASE(a_schema_that_does_not_compile_gets_400_and_never_free_text) {
  const auto requests = generating_requests("Hi");
  const std::array<std::string_view, 3> formats{
      R"("response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": {"$ref": "#/no"}}})",
      R"("output_config": {"format": {"type": "json_schema", "schema": {"$ref": "#/no"}}})",
      R"("text": {"format": {"type": "json_schema", "name": "n", "schema": {"$ref": "#/no"}}})"};
  const std::array<std::string_view, 3> places{
      "response_format.json_schema.schema.$ref: ", "output_config.format.schema.$ref: ",
      "text.format.schema.$ref: "};
  for (size_t index = 0; index < formats.size(); ++index) {
    const auto& [path, body] = requests[index];
    const std::string message = refusal(path, with(with(body, formats[index]), R"("stream": true)"));
    BOOST_TEST(message.starts_with(places[index]), message);
  }
}

BOOST_AUTO_TEST_CASE(settings_and_defaults_reach_every_route) {
  models.front().defaults.top_k = 3;
  for (const auto& [path, body] : generating_requests("Hi")) {
    const RequestSettings read = settings(path, with(body, R"("temperature": 0.5, "seed": 4)"));
    BOOST_TEST(read.temperature.value() == 0.5);
    BOOST_TEST(read.seed.value() == 4);
    BOOST_TEST(read.top_k.value() == 3);
    BOOST_TEST(refusal(path, with(body, R"("mirostat": 2)")).starts_with("mirostat: "));
  }
}

BOOST_AUTO_TEST_CASE(a_body_that_is_no_json_object_gets_400) {
  for (const std::string_view path :
       {"/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages", "/v1/embeddings",
        "/v1/rerank", "/tokenize", "/detokenize"}) {
    for (const std::string_view body :
         {" ", "{", "[]", "null", "\xff\xfe{", "{\"a\": \"\xc3\"}", R"({"model": 1})"})
      BOOST_TEST(!refusal(path, body).empty());
  }
  BOOST_TEST(prompt("/v1/completions", "\xEF\xBB\xBF{\"prompt\": \"Hi\"}") == "Hi");
}

BOOST_AUTO_TEST_CASE(paths_work_with_or_without_their_version) {
  for (const std::string_view path : {"/v1/models", "/models", "/v1/models/", "/v1/v1/models?limit=20"})
    BOOST_TEST(http_api::route_name(path) == "/v1/models");
  BOOST_TEST(http_api::route_name("/v1/models/a/b") == "/v1/models/NAME");
  BOOST_TEST(http_api::route_name("/v1/other").empty());
  BOOST_TEST(contains(text_at(ask("/v1/\xff", "", 404), "/error/message"), "there is no route"));
  const auto refused = std::get<http_api::Response>(http_api::route("GET", "/v1/completions", "", models));
  BOOST_TEST(refused.status == 405);
  BOOST_TEST(refused.allow == "POST");
}

BOOST_AUTO_TEST_CASE(any_name_gets_the_only_model_but_never_one_of_several) {
  const auto chosen = [&](std::string_view name) {
    return open("/v1/completions", fmt::format(R"({{"prompt": "a", "model": {}}})", name))->model();
  };
  const std::string_view unknown = R"({"prompt": "a", "model": "gpt-4o"})";
  BOOST_TEST(text_at(whole("/v1/completions", unknown, "b"), "/model") == "tiny");

  models.push_back(models.front());
  models.back().name = "org/tuned";
  models.back().parent = "tiny";
  BOOST_TEST(chosen(R"("org/tuned")") == 1);
  BOOST_TEST(chosen("null") == 0);
  const json::value answer = ask("/v1/completions", unknown, 404);
  BOOST_TEST(text_at(answer, "/error/code") == "model_not_found");
  BOOST_TEST(contains(text_at(answer, "/error/message"), "tiny, org/tuned"));

  models.back().parent = "";
  BOOST_TEST(refusal("/v1/completions", R"({"prompt": "a"})") == "model: name one of: tiny, org/tuned");
  BOOST_TEST(
      contains(text_at(ask("/v1/embeddings", R"({"input": "a"})", 404), "/error/message"), "no model that"));
}

BOOST_AUTO_TEST_CASE(models_are_listed_and_found_by_their_escaped_names) {
  models.push_back(models.front());
  models.back().name = "org/a b";
  models.back().parent = "tiny";
  const json::value list = ask("/v1/models");
  BOOST_TEST(text_at(list, "/data/0/id") == "tiny");
  BOOST_TEST(at(list, "/data/0/max_model_len") == "700");
  BOOST_TEST(text_at(list, "/data/1/parent") == "tiny");
  BOOST_TEST(at(ask("/v1/models/org%2Fa%20b"), "") == at(list, "/data/1"));
  BOOST_TEST(at(ask("/v1/models/org/a%20b"), "") == at(list, "/data/1"));
  BOOST_TEST(text_at(ask("/v1/models/%ff%00", "", 404), "/error/code") == "model_not_found");
  BOOST_TEST(text_at(ask("/tokenizer_info?x=1&model=none", "", 404), "/error/code") == "model_not_found");
}

BOOST_AUTO_TEST_CASE(tokens_and_text_go_both_ways_in_either_servers_form) {
  const Language language(fixture("tokenizers/llama3"), false);
  models.front() = {.name = "llama", .language = &language, .context = context, .vocab = 482};
  BOOST_TEST(at(ask("/tokenize", R"({"content": "<|eot_id|>"})"), "/tokens") == "[481]");
  BOOST_TEST(at(ask("/tokenize", R"({"content": "<|eot_id|>", "add_special": true})"), "/tokens") ==
             "[480,481]");
  BOOST_TEST(at(ask("/tokenize", R"({"content": "<|eot_id|>", "parse_special": false})"), "/count") != "1");
  BOOST_TEST(at(ask("/tokenize", R"({"prompt": "", "add_special_tokens": false})"), "/tokens") == "[]");
  BOOST_TEST(at(ask("/tokenize", R"({"prompt": "a", "return_token_strs": true})"), "/token_strs") ==
             R"(["<|begin_of_text|>","a"])");
  BOOST_TEST(at(ask("/tokenize", R"({"content": "\u0e01", "with_pieces": true})"), "/tokens/0/piece") ==
             "[224]");

  const std::string ids = at(ask("/tokenize", R"({"content": "Grüße<|eot_id|> 😀"})"), "/tokens");
  const json::value text = ask("/detokenize", fmt::format(R"({{"tokens": {}}})", ids));
  BOOST_TEST(text_at(text, "/content") == "Grüße<|eot_id|> 😀");
  BOOST_TEST(text_at(text, "/prompt") == "Grüße<|eot_id|> 😀");
  BOOST_TEST(refusal("/detokenize", R"({"tokens": [1, 482]})").starts_with("tokens[1]: 482 is outside"));
}

BOOST_AUTO_TEST_CASE(a_chat_is_tokenized_as_it_would_be_answered) {
  const std::string chat = generating_requests("Hi")[0].second;
  const std::vector<TokenId> ids =
      open("/v1/chat/completions", chat)->take_submissions().front().prompt.tokens;
  BOOST_TEST(at(ask("/tokenize", chat), "/tokens") == fmt::format("[{}]", fmt::join(ids, ",")));
}

BOOST_AUTO_TEST_CASE(the_tokenizers_info_has_what_lm_eval_reads) {
  const json::value info = ask("/tokenizer_info");
  BOOST_TEST(text_at(info, "/eos_token") == "<|im_end|>");
  BOOST_TEST(at(info, "/bos_token") == "null");
  BOOST_TEST(text_at(info, "/chat_template") == agent_template);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
