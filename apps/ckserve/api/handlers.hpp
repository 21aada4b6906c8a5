// One function for each route. They refuse a request by throwing an Error.
#pragma once

#include <span>
#include <string>

#include "http_api/routes.hpp"
#include "support/json.hpp"

namespace ck::http_api {

struct Call {
  /// An object. That of a GET request holds the `model` of its path or query, if it names one.
  Json body;
  std::span<const ServedModel> models;
};

Outcome chat_completions(const Call& call);
Outcome completions(const Call& call);
Outcome responses(const Call& call);
Outcome count_input_tokens(const Call& call);
Outcome messages(const Call& call);
Outcome count_message_tokens(const Call& call);

Outcome embeddings(const Call& call);
Outcome rerank(const Call& call);
Outcome classify(const Call& call);

Outcome list_models(const Call& call);
Outcome describe_model(const Call& call);
Outcome tokenize(const Call& call);
Outcome detokenize(const Call& call);
Outcome tokenizer_info(const Call& call);

}  // namespace ck::http_api
