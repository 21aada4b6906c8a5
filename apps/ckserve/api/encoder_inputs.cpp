#include "http_api/encoder_inputs.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "http_api/failure.hpp"
#include "http_api/limits.hpp"
#include "support/json_error.hpp"

namespace ck::http_api {
namespace {

// Runs `read`, and gives what it refuses the place of `item`.
auto reading(const Json& item, const auto& read) {
  try {
    return read();
  } catch (const JsonError&) {
    throw;
  } catch (const Error& error) {
    item.reject(error.what());
  }
}

// Cohere, Voyage and NVIDIA each have their own words for the two sides of a search.
std::string_view prompt_name_for(std::string_view input_type) {
  if (input_type == "search_query") return "query";
  return input_type == "search_document" || input_type == "passage" ? "document" : input_type;
}

std::optional<std::string> chosen_prompt(const Json& body, const EncoderLanguage& encoder) {
  if (const auto prompt = body.find("prompt")) return std::string(prompt->string());
  if (const auto name = body.find("prompt_name"))
    return reading(*name, [&] { return encoder.prompt_named(name->string()); });
  if (const auto type = body.find("input_type"))
    return reading(*type, [&] { return encoder.prompt_named(prompt_name_for(type->string())); });
  return std::nullopt;
}

bool allows_cuts(const Json& truncate) {
  if (truncate.is_bool()) return truncate.boolean();
  if (truncate.dump() != R"("END")" && truncate.dump() != R"("NONE")")
    truncate.reject(R"(expected true, false, "END" or "NONE")");
  return truncate.string() == "END";
}

}  // namespace

EncoderInputs::EncoderInputs(const Call& call, ModelTask task)
    : index_(choose_model(call, task)), model_(&call.models[index_]) {
  const Json& body = call.body;
  refuse_keys(body, {{"messages"},
                     {"add_special_tokens", "true"},
                     {"truncation_direction", R"("right")"},
                     {"truncation_side", R"("right")"},
                     {"late_chunking", "false"},
                     {"stream", "false"}});
  refuse_keys(body, {{"instruction"}, {"task"}}, R"(this is not supported; use "prompt" or "prompt_name")");
  options_.prompt = chosen_prompt(body, *model_->encoder);
  for (const std::string_view key : {"truncate", "truncation"}) {
    if (const auto truncate = body.find(key)) may_cut_ = allows_cuts(*truncate);
  }
  // vLLM writes -1 for the model's own length.
  if (const auto length = body.find("truncate_prompt_tokens"); length && length->integer() != -1)
    options_.max_length = length->integer(1, model_->encoder->max_length());
}

void EncoderInputs::add(const Json& item) {
  keep(reading(item,
               [&] {
                 return item.is_string() ? model_->encoder->text(item.string(), options_) : framed_ids(item);
               }),
       item);
}

void EncoderInputs::add_pair(std::string_view first, const Json& second) {
  keep(reading(second, [&] { return model_->encoder->pair(first, second.string(), options_); }), second);
}

// By default LangChain sends the ids of OpenAI's own tokenizer, which would give vectors without meaning.
// Those of this model's are known by the special tokens around them.
EncoderInput EncoderInputs::framed_ids(const Json& item) const {
  const std::vector<TokenId> ids = token_ids_of(item, std::numeric_limits<TokenId>::max());
  const Tokenizer& tokenizer = model_->encoder->tokenizer();
  const std::vector<TokenId> frame = tokenizer.encode("");
  const auto suffix = frame.begin() + std::ssize(tokenizer.prefix());
  if (ids.size() < frame.size() || !std::equal(frame.begin(), suffix, ids.begin()) ||
      !std::equal(suffix, frame.end(), ids.end() - (frame.end() - suffix))) {
    item.reject(
        "these ids lack the model's special tokens, so they seem to be another tokenizer's. Send text, which "
        "LangChain does with check_embedding_ctx_length=False, or the ids that /tokenize gives for a "
        "\"prompt\"");
  }
  if (options_.prompt) item.reject("a prompt cannot go before token ids");
  return model_->encoder->tokens(ids, options_);
}

void EncoderInputs::keep(EncoderInput input, const Json& item) {
  if (input.cut > 0 && !may_cut_) {
    throw Failure(400,
                  fmt::format("input {} is too long: this model's maximum context length is {} tokens",
                              inputs_.size(), input.ids.size()),
                  {}, "context_length_exceeded");
  }
  tokens_ += std::ssize(input.ids);
  if (tokens_ > max_encoder_tokens)
    item.reject(fmt::format("with this, the request is over the limit of {} tokens", max_encoder_tokens));
  inputs_.push_back(std::move(input));
}

Outcome EncoderInputs::exchange(const ResultOptions& options, Writer write) && {
  auto respond = [model = model_, write = std::move(write)](const EncoderJob& job) {
    int64_t cut = 0;
    for (const EncoderInput& input : job.inputs()) cut += input.cut;
    json::object answer = write(job);
    answer["model"] = model->name;
    answer["usage"] = {
        {"prompt_tokens", job.tokens()}, {"total_tokens", job.tokens()}, {"truncated_tokens", cut}};
    return json_response(std::move(answer));
  };
  EncoderJob job(*model_->encoder, std::move(inputs_), options);
  if (job.finished()) return respond(job);
  return std::make_unique<EncoderExchange>(EncoderExchange{index_, std::move(job), std::move(respond)});
}

json::object entry_for(const EncoderJob& job, size_t index) {
  json::object entry{{"index", index}};
  if (const int64_t cut = job.inputs()[index].cut; cut > 0) entry["truncated_tokens"] = cut;
  return entry;
}

}  // namespace ck::http_api
