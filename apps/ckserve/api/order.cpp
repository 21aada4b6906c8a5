#include "http_api/order.hpp"

#include <utility>

#include "http_api/failure.hpp"
#include "http_api/limits.hpp"
#include "http_api/models.hpp"
#include "support/split_mix.hpp"

namespace ck::http_api {
namespace {

void check_room(const PreparedRequest& request, const ServedModel& model, const std::string& from) {
  const int64_t size = std::ssize(request.prompt.tokens);
  const int64_t most = request.settings.max_tokens == 0 ? model.context : model.context - 1;
  if (size <= most) return;
  // Clients look for these words, and for this code, to know that they must shorten a conversation.
  throw Failure(
      400,
      fmt::format("the prompt is too long: {} tokens > {}, as this model's maximum context length is "
                  "{} tokens, with the answer",
                  size, most, model.context),
      from, "context_length_exceeded");
}

// Of those that a client can make large.
size_t bytes_in(const RequestSettings& settings) {
  size_t bytes = settings.cache_salt.size() + settings.prediction.size() * sizeof(TokenId) +
                 settings.logit_bias.size() * sizeof(SequenceBias);
  for (const std::string& stop : settings.stop) bytes += stop.size();
  return bytes;
}

void check_choices(size_t count, const RequestSettings& settings) {
  if (std::cmp_greater(count, max_choices))
    throw Failure(400, fmt::format("with all the prompts, this asks for more than {} answers", max_choices),
                  "n");
  if (std::cmp_greater((count - 1) * bytes_in(settings), max_repeated_setting_bytes))
    throw Failure(400, "the prediction, logit_bias, stop and cache_salt are too large for so many answers",
                  "n");
}

}  // namespace

Order::Order(const Call& call, bool takes_n)
    : model_index(choose_model(call, ModelTask::generate)),
      model(&call.models[model_index]),
      streams(call.body.boolean_or("stream", false)) {
  if (const auto options = call.body.find("stream_options"))
    streams_usage = options->boolean_or("include_usage", false);
  if (!takes_n) return;
  if (const auto count = call.body.find("n")) choices_per_prompt = count->integer(1, max_choices);
  const auto best_of = call.body.find("best_of");
  if (best_of && best_of->integer() != 1 && std::cmp_not_equal(best_of->integer(), choices_per_prompt))
    best_of->reject(R"(this is not supported, unless it equals "n")");
}

void Order::add(const PreparedRequest& request, const std::string& from) {
  if (request.prompt.tokens.empty()) throw Failure(400, "the prompt is empty", from);
  check_room(request, *model, from);
  check_request(request.prompt, request.settings, {model->vocab, model->context, model->context});
  // It fails if the model's own limit leaves no token.
  max_tokens_of(model->language->config(), request.settings, request.prompt);
  check_choices(submissions.size() + choices_per_prompt, request.settings);
  for (size_t choice = 0; choice < choices_per_prompt; ++choice) {
    std::optional<uint64_t>& seed = submissions.emplace_back(request).settings.seed;
    // The first choice is the answer that the request would get without `n`.
    if (seed && choice > 0) seed = split_mix(*seed, choice);
  }
}

}  // namespace ck::http_api
