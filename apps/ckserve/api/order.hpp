#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "http_api/handlers.hpp"

namespace ck::http_api {

/// What a request asks of a model that generates.
class Order {
 public:
  /// Chooses the model. With `takes_n`, each prompt gets as many answers as the request's `n`.
  Order(const Call& call, bool takes_n);

  /// Refuses a prompt that the model cannot take or answer. `from` is its place in the client's request.
  void add(const PreparedRequest& request, const std::string& from);

  size_t model_index;
  const ServedModel* model;
  bool streams;
  /// Whether an OpenAI stream ends with a chunk of usage.
  bool streams_usage = false;
  size_t choices_per_prompt = 1;
  /// The choices of one prompt lie together.
  std::vector<Submission> submissions;
};

}  // namespace ck::http_api
