#include "http_api/models.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "http_api/failure.hpp"

namespace ck::http_api {
namespace {

struct TaskWords {
  std::string_view name, ability;
};

const TaskWords& words_for(ModelTask task) {
  static constexpr std::array<TaskWords, 3> words{
      {{"generate", "generates text"}, {"embed", "gives embeddings"}, {"score", "gives scores"}}};
  return words.at(static_cast<size_t>(task));
}

std::optional<size_t> named_model(const Call& call) {
  const auto found = std::ranges::find(call.models, call.body.string_or("model", ""), &ServedModel::name);
  if (found == call.models.end()) return std::nullopt;
  return found - call.models.begin();
}

Failure unknown_model(std::string_view name, const std::vector<std::string_view>& known) {
  return {404, fmt::format("there is no model '{:.200}'; choose from: {}", name, fmt::join(known, ", ")),
          "model", "model_not_found"};
}

// Has the keys of OpenAI's model, of vLLM's and of Anthropic's, as all their clients ask at one path.
json::object model_card(const ServedModel& model) {
  static const std::time_t created = unix_time();
  json::object card{{"id", model.name},
                    {"object", "model"},
                    {"created", created},
                    {"owned_by", "ckernel"},
                    {"task", words_for(task_of(model)).name},
                    {"max_model_len", length_of(model)},
                    {"parent", nullptr},
                    {"type", "model"},
                    {"display_name", model.name},
                    {"created_at", fmt::format("{:%FT%TZ}", fmt::gmtime(created))},
                    {"lifecycle", "active"},
                    {"max_input_tokens", length_of(model)}};
  if (!model.parent.empty()) card["parent"] = model.parent;
  return card;
}

}  // namespace

ModelTask task_of(const ServedModel& model) {
  if (model.language != nullptr) return ModelTask::generate;
  return model.encoder->gives_scores() ? ModelTask::score : ModelTask::embed;
}

int64_t length_of(const ServedModel& model) {
  return model.language != nullptr ? model.context : model.encoder->max_length();
}

size_t choose_model(const Call& call, ModelTask task) {
  const std::string_view name = call.body.string_or("model", "");
  if (const auto named = named_model(call)) {
    const ModelTask its = task_of(call.models[*named]);
    if (its == task) return *named;
    throw Failure(400,
                  fmt::format("'{}' {}, but this route needs a model that {}", name, words_for(its).ability,
                              words_for(task).ability),
                  "model");
  }
  std::vector<std::string_view> names;
  size_t last = 0;
  for (size_t index = 0; index < call.models.size(); ++index) {
    const ServedModel& model = call.models[index];
    if (task_of(model) != task || (name.empty() && !model.parent.empty())) continue;
    names.push_back(model.name);
    last = index;
  }
  if (names.size() == 1) return last;
  if (names.empty()) {
    throw Failure(404, fmt::format("this server has no model that {}", words_for(task).ability), "model",
                  "model_not_found");
  }
  if (name.empty()) throw Failure(400, fmt::format("name one of: {}", fmt::join(names, ", ")), "model");
  throw unknown_model(name, names);
}

size_t choose_any_model(const Call& call) {
  if (const auto named = named_model(call)) return *named;
  ModelTask first = ModelTask::score;
  for (const ServedModel& model : call.models) first = std::min(first, task_of(model));
  return choose_model(call, first);
}

Outcome list_models(const Call& call) {
  json::array cards;
  for (const ServedModel& model : call.models) cards.push_back(model_card(model));
  return json_response({{"object", "list"}, {"data", std::move(cards)}, {"has_more", false}});
}

Outcome describe_model(const Call& call) {
  if (const auto named = named_model(call)) return json_response(model_card(call.models[*named]));
  std::vector<std::string_view> names;
  for (const ServedModel& model : call.models) names.push_back(model.name);
  throw unknown_model(call.body.string_or("model", ""), names);
}

}  // namespace ck::http_api
