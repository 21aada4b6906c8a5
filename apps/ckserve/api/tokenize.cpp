// /tokenize, /detokenize and /tokenizer_info. Each takes and gives the keys of both llama-server and vLLM.
#include <algorithm>
#include <utility>
#include <vector>

#include "http_api/failure.hpp"
#include "http_api/limits.hpp"
#include "http_api/models.hpp"
#include "http_api/token_texts.hpp"
#include "http_api/translation.hpp"
#include "support/utf8.hpp"
#include "support/valid_text.hpp"

namespace ck::http_api {
namespace {

const Tokenizer& tokenizer_of(const ServedModel& model) {
  return model.language != nullptr ? model.language->required_tokenizer() : model.encoder->tokenizer();
}

std::vector<TokenId> chat_tokens(const Call& call) {
  refuse_keys(call.body, {{"add_special_tokens", "false"}}, "a chat has the special tokens of its template");
  const ServedModel& model = call.models[choose_model(call, ModelTask::generate)];
  return Translation(call.body, {"add_special_tokens"}).read(model).prompt.tokens;
}

std::vector<TokenId> text_tokens(const Json& body, const Tokenizer& tokenizer) {
  const std::optional<Json> content = body.find("content");
  const std::optional<Json> prompt = body.find("prompt");
  if (content.has_value() == prompt.has_value())
    body.reject(R"(a request needs exactly one of "content", "prompt" and "messages")");
  const std::string_view text = (content ? content : prompt)->string();
  // vLLM, whose key is `prompt`, adds them by default, and llama-server does not.
  EncodeOptions options{.add_special_tokens = body.boolean_or(
                            "add_special_tokens", body.boolean_or("add_special", prompt.has_value()))};
  if (!body.boolean_or("parse_special", true) && !text.empty()) options.literal.push_back({0, text.size()});
  return tokenizer.encode(text, options);
}

void check_spelt_count(size_t count, const std::string& from) {
  if (std::cmp_greater(count, max_spelt_tokens))
    throw Failure(400, fmt::format("{} tokens are over the limit of {}", count, max_spelt_tokens), from);
}

json::array pieces_of(const std::vector<TokenId>& ids, const TokenTexts& texts) {
  check_spelt_count(ids.size(), "with_pieces");
  json::array pieces;
  for (const TokenId id : ids) {
    const std::string bytes = texts.bytes(id);
    json::object piece{{"id", id}, {"piece", bytes}};
    if (utf8::valid_size(bytes) != bytes.size()) piece["piece"] = texts.byte_list(id);
    pieces.emplace_back(std::move(piece));
  }
  return pieces;
}

json::array names_of(const std::vector<TokenId>& ids, const TokenTexts& texts) {
  check_spelt_count(ids.size(), "return_token_strs");
  json::array names;
  for (const TokenId id : ids) names.emplace_back(texts.name(id));
  return names;
}

}  // namespace

Outcome tokenize(const Call& call) {
  const ServedModel& model = call.models[choose_any_model(call)];
  const Tokenizer& tokenizer = tokenizer_of(model);
  const std::vector<TokenId> ids =
      call.body.find("messages") ? chat_tokens(call) : text_tokens(call.body, tokenizer);
  json::object answer{{"tokens", json::array(ids.begin(), ids.end())},
                      {"count", ids.size()},
                      {"max_model_len", length_of(model)}};
  if (call.body.boolean_or("with_pieces", false)) answer["tokens"] = pieces_of(ids, TokenTexts(&tokenizer));
  if (call.body.boolean_or("return_token_strs", false))
    answer["token_strs"] = names_of(ids, TokenTexts(&tokenizer));
  return json_response(std::move(answer));
}

Outcome detokenize(const Call& call) {
  const ServedModel& model = call.models[choose_any_model(call)];
  const Tokenizer& tokenizer = tokenizer_of(model);
  // A model may have more logits than its tokenizer has tokens, and the other way round.
  const std::vector<TokenId> ids =
      token_ids_of(call.body.at("tokens"), std::max<int64_t>(model.vocab, tokenizer.size()));
  check_spelt_count(ids.size(), "tokens");
  const std::string text = TokenTexts(&tokenizer).decode(ids);
  return json_response({{"content", text}, {"prompt", text}});
}

Outcome tokenizer_info(const Call& call) {
  const ServedModel& model = call.models[choose_model(call, ModelTask::generate)];
  json::object info{{"model_max_length", model.context},
                    {"bos_token", nullptr},
                    {"eos_token", nullptr},
                    {"pad_token", nullptr},
                    {"chat_template", nullptr}};
  const Language& language = *model.language;
  const TokenTexts texts(&language.required_tokenizer());
  if (language.chats()) {
    info["chat_template"] = as_valid_text(language.chat_template().source());
    for (const auto& [role, spelling] : language.chat_template().special_tokens())
      info[role] = as_valid_text(spelling);
  } else if (const auto start = language.config().bos_id) {
    info["bos_token"] = texts.name(*start);
  }
  if (info["eos_token"].is_null() && !language.stop_ids().empty())
    info["eos_token"] = texts.name(language.stop_ids().back());
  return json_response(std::move(info));
}

}  // namespace ck::http_api
