// /v1/rerank, as Cohere and Jina have it, and /classify, as vLLM has it.
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "http_api/encoder_inputs.hpp"
#include "http_api/failure.hpp"
#include "http_api/limits.hpp"

namespace ck::http_api {
namespace {

/// `documents` is empty if they are not to be returned.
json::object ranking_json(const EncoderJob& job, const std::vector<Json>& documents, size_t top_n) {
  std::vector<size_t> ranking(job.inputs().size());
  std::iota(ranking.begin(), ranking.end(), 0);
  std::ranges::stable_sort(ranking, std::greater(), [&](size_t index) { return job.result(index)[0]; });
  if (top_n > 0 && top_n < ranking.size()) ranking.resize(top_n);
  json::array results;
  for (const size_t index : ranking) {
    json::object entry = entry_for(job, index);
    entry["relevance_score"] = job.result(index)[0];
    if (!documents.empty()) {
      const Json& document = documents[index];
      entry["document"] =
          document.is_string() ? json::object{{"text", document.string()}} : value_of(document);
    }
    results.emplace_back(std::move(entry));
  }
  return {{"id", new_id("rerank-")}, {"object", "list"}, {"results", std::move(results)}};
}

json::object classes_json(const EncoderJob& job, const std::vector<std::string>& labels) {
  json::array data;
  for (size_t index = 0; index < job.inputs().size(); ++index) {
    const std::span<const float> scores = job.result(index);
    json::object entry = entry_for(job, index);
    entry["label"] = labels[std::ranges::max_element(scores) - scores.begin()];
    entry["probs"] = json::array(scores.begin(), scores.end());
    entry["num_classes"] = scores.size();
    data.emplace_back(std::move(entry));
  }
  return {{"id", new_id("classify-")},
          {"object", "list"},
          {"created", unix_time()},
          {"labels", json::array(labels.begin(), labels.end())},
          {"data", std::move(data)}};
}

ResultOptions score_options(const Json& body) {
  return {.raw_scores = body.boolean_or("raw_scores", !body.boolean_or("use_activation", true))};
}

}  // namespace

Outcome rerank(const Call& call) {
  const Json& body = call.body;
  EncoderInputs inputs(call, ModelTask::score);
  const ServedModel& model = inputs.model();
  if (model.encoder->width() != 1) {
    throw Failure(400,
                  fmt::format("'{}' gives {} scores for a text, so it cannot rank; use /classify", model.name,
                              model.encoder->width()),
                  "model");
  }
  refuse_keys(body, {{"rank_fields", R"(["text"])"}, {"max_chunks_per_doc", "1"}});
  if (const auto most = body.find("max_tokens_per_doc"); most && most->integer() < length_of(model))
    most->reject(R"(this is not supported; use "truncate_prompt_tokens", which counts the query too)");

  const std::string_view query = body.at("query").string();
  std::vector<Json> documents = body.at("documents").items();
  if (std::ssize(documents) > max_encoder_inputs) {
    body.at("documents")
        .reject(
            fmt::format("the list has {} items, over the limit of {}", documents.size(), max_encoder_inputs));
  }
  for (const Json& document : documents)
    inputs.add_pair(query, document.is_object() ? document.at("text") : document);
  if (!body.boolean_or("return_documents", true)) documents.clear();
  // Voyage calls it top_k.
  const std::optional<Json> top = body.find(body.find("top_n") ? "top_n" : "top_k");
  const auto top_n = static_cast<size_t>(top ? top->integer(0, INT32_MAX) : 0);
  return std::move(inputs).exchange(score_options(body),
                                    [shown = std::move(documents), top_n](const EncoderJob& job) {
                                      return ranking_json(job, shown, top_n);
                                    });
}

Outcome classify(const Call& call) {
  EncoderInputs inputs(call, ModelTask::score);
  for (const Json& item : batch_of(call.body.at("input"), max_encoder_inputs)) inputs.add(item);
  const EncoderLanguage* encoder = inputs.model().encoder;
  return std::move(inputs).exchange(score_options(call.body), [encoder](const EncoderJob& job) {
    return classes_json(job, encoder->labels());
  });
}

}  // namespace ck::http_api
