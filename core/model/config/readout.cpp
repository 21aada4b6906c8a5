#include "model/config/readout.hpp"

#include <array>
#include <utility>

#include "model/config/keys.hpp"

namespace ck {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> unsupported_heads{{
    {"ForTokenClassification", "token classification"},
    {"ForQuestionAnswering", "question answering"},
    {"ForMultipleChoice", "multiple choice"},
}};

std::vector<std::string> read_labels(const Json& config) {
  const std::optional<Json> names = config.find("id2label");
  if (!names) return numbered_labels(read_size(config, "num_labels", 2, max_labels));
  const auto count = std::ssize(names->members());
  if (count == 0 || count > max_labels)
    names->reject(fmt::format("it has {} labels; expected 1 to {}", count, max_labels));
  std::vector<std::string> labels;
  for (int64_t id = 0; id < count; ++id) {
    const Json label = names->at(std::to_string(id));
    labels.push_back(label.is_string() ? std::string(label.string()) : label.dump());
  }
  return labels;
}

}  // namespace

bool has_architecture(const Json& config, std::string_view ending) {
  const std::optional<Json> list = config.find("architectures");
  const std::vector<Json> architectures = list ? list->items() : std::vector<Json>();
  return !architectures.empty() && architectures.front().string().ends_with(ending);
}

std::vector<std::string> numbered_labels(int64_t count) {
  std::vector<std::string> labels(count);
  for (int64_t id = 0; id < count; ++id) labels[id] = fmt::format("LABEL_{}", id);
  return labels;
}

std::string_view torch_class(const Json& name) {
  const std::string_view whole = name.string();
  return whole.starts_with("torch.") ? whole.substr(whole.rfind('.') + 1) : std::string_view();
}

EncoderSettings::Activation read_score_activation(const Json& config, const std::optional<Json>& stated,
                                                  size_t labels) {
  using enum EncoderSettings::Activation;
  std::optional<Json> name = stated;
  if (const auto own = config.find("sentence_transformers"); own && !name) name = own->find("activation_fn");
  if (!name) name = config.find("sbert_ce_default_activation_function");
  if (!name) return labels == 1 ? sigmoid : none;
  const std::string_view function = torch_class(*name);
  if (function == "Identity") return none;
  if (function == "Sigmoid") return sigmoid;
  if (function == "Softmax") return softmax;
  name->reject(fmt::format("the activation {} is not supported for scores", name->dump()));
}

Readout read_classifier(const Json& config, const Family& family, const Decoder& model) {
  std::vector<std::string> labels = read_labels(config);
  Readout readout = family.read_classifier(config, model, std::ssize(labels));
  readout.settings.labels = std::move(labels);
  return readout;
}

std::optional<Readout> read_readout(const Json& config, const Family& family, const Decoder& model) {
  for (const auto& [ending, task] : unsupported_heads) {
    if (has_architecture(config, ending))
      config.at("architectures").reject(fmt::format("{} is not supported", task));
  }
  const bool classifies = has_architecture(config, "ForSequenceClassification");
  if (!classifies && !model.is_two_way()) return std::nullopt;
  Readout readout = classifies ? read_classifier(config, family, model) : Readout{.pooling = {"mean"}};
  readout.settings.max_length = readout.settings.max_positions = model.context_window;
  return readout;
}

}  // namespace ck
