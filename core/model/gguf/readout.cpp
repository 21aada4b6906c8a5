#include "model/gguf/readout.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "formats/gguf/file.hpp"
#include "model/config/readout.hpp"
#include "model/purpose.hpp"

namespace ck::gguf {
namespace {

/// Numbered as in the file.
enum class Pooling { none, mean, first, last, rank };

Pooling read_pooling(Settings& settings, const char* key, Pooling fallback, Pooling greatest) {
  const Entry* entry = settings.find(key);
  // -1 leaves it open, also where it is stored without a sign.
  if (entry == nullptr || entry->number() == -1 || entry->number() == UINT32_MAX) return fallback;
  return static_cast<Pooling>(entry->integer(0, static_cast<int64_t>(greatest)));
}

std::string mode_of(Pooling pooling) {
  if (pooling == Pooling::first) return "first";
  return pooling == Pooling::last ? "last" : "mean";
}

/// A matrix of one row may be stored as a vector.
int64_t rows_of(Settings& settings, const char* part, int64_t max) {
  const Shape& shape = settings.tensor(part).shape;
  const int64_t rows = shape.size() < 2 ? 1 : shape.front();
  if (rows < 1 || rows > max) fail("the {} has {} rows; expected 1 to {}", part, rows, max);
  return rows;
}

Readout::Dense dense_of(Settings& settings, const char* part, std::string activation = {}) {
  return {part, rows_of(settings, part, max_width), settings.stores(part, ".bias"), std::move(activation)};
}

// A file cannot say whether vectors are normalised, and llama.cpp does so by default.
Readout read_embedder(Settings& settings, Pooling pooling) {
  Readout readout{.pooling = {mode_of(pooling)}};
  for (const char* part : {"dense_2", "dense_3"}) {
    if (settings.stores(part)) readout.steps.emplace_back(dense_of(settings, part));
  }
  readout.steps.emplace_back(Readout::UnitLength{});
  return readout;
}

std::vector<std::string> read_labels(Settings& settings) {
  const int64_t count = rows_of(settings, "classifier", max_labels);
  const Entry* entry = settings.find("classifier.output_labels");
  if (entry == nullptr) return numbered_labels(count);
  const std::vector<std::string_view> labels = entry->strings();
  if (std::ssize(labels) != count)
    entry->reject(fmt::format("{} labels for {} scores", labels.size(), count));
  return {labels.begin(), labels.end()};
}

Readout read_two_way_classifier(Settings& settings, const Decoder& model) {
  if (!settings.stores("classifier_dense") || !settings.stores("classifier")) {
    fail(
        "the classifier lacks one of the tensors 'cls' and 'cls.output', so its scores would be wrong; "
        "llama.cpp's converter drops BERT's pooler, so use the model's safetensors");
  }
  // DistilBERT's files pass for BERT's, and do not say that their head has ReLU.
  if (model.learned_positions && model.token_types == 0) fail("DistilBERT's classifier is not supported");
  // ModernBERT's head has a norm, and other defaults.
  const bool normed = settings.stores("classifier_norm");
  const Entry* stated = settings.find("classifier.activation");
  const std::string activation(stated != nullptr ? stated->string() : (normed ? "gelu" : "tanh"));
  if (activation != "gelu" && activation != "silu" && activation != "tanh")
    stated->reject("this activation is not supported");
  const Pooling pooling = read_pooling(settings, "classifier.pooling_type",
                                       normed ? Pooling::mean : Pooling::first, Pooling::last);
  Readout readout{.pooling = {mode_of(pooling)},
                  .steps = {dense_of(settings, "classifier_dense", activation)},
                  .settings = {.labels = read_labels(settings)}};
  if (normed) readout.steps.emplace_back(Readout::Normed{"classifier_norm", model.norm});
  readout.steps.emplace_back(dense_of(settings, "classifier"));
  return readout;
}

Readout::Verdict verdict_of_vocabulary(const Metadata& metadata, const Decoder& model) {
  const std::vector<std::string_view> tokens = metadata.at("tokenizer.ggml.tokens").strings();
  const auto id_of = [&](std::string_view word) -> int64_t {
    const int64_t id = std::ranges::find(tokens, word) - tokens.begin();
    if (id >= std::min(std::ssize(tokens), model.vocab_size))
      fail("the model has no token \"{}\" to score by", word);
    return id;
  };
  return {id_of("yes"), id_of("no")};
}

Readout read_causal_classifier(Settings& settings, const Decoder& model) {
  Readout readout{.pooling = {"last"}, .settings = {.labels = numbered_labels(1)}};
  if (!settings.stores("classifier")) {
    readout.steps = {verdict_of_vocabulary(settings.file().metadata, model)};
  } else if (auto labels = read_labels(settings); labels == std::vector<std::string>{"yes", "no"}) {
    readout.steps = {Readout::Verdict{.yes = 0, .no = 1, .classifier_rows = 2}};
  } else {
    readout.steps = {dense_of(settings, "classifier")};
    readout.settings.labels = std::move(labels);
  }
  return readout;
}

/// What a file that states none is taken to have.
Pooling usual_pooling(Settings& settings, const Decoder& model, Task task) {
  // ModernBERT's masked language model has the dense layer and the norm of a classifier too.
  const bool has_head = settings.stores("classifier") ||
                        (settings.stores("classifier_dense") && !settings.stores("classifier_norm"));
  if (has_head) return Pooling::rank;
  if (model.is_two_way()) return Pooling::mean;
  const File& file = settings.file();
  task = settle_task(settle_task(task, file.metadata.string_or("general.name", "")), file.path.native());
  if (task == Task::score) return Pooling::rank;
  return task == Task::embed ? Pooling::last : Pooling::none;
}

void set_pooling(Description& out, const char* key, const std::vector<std::string>& modes) {
  for (const Pooling pooling : {Pooling::mean, Pooling::first, Pooling::last}) {
    if (modes == std::vector{mode_of(pooling)}) return out.set_size(key, static_cast<int64_t>(pooling));
  }
  fail("it pools by {}, and a file has only one of mean, first and last", fmt::join(modes, " and "));
}

void write_embedder(Readout& readout, Description& out) {
  set_pooling(out, "pooling_type", readout.pooling);
  int64_t width = out.model.hidden_size;
  for (const Readout::Step& step : readout.steps) {
    if (std::holds_alternative<Readout::UnitLength>(step)) continue;
    const auto* dense = std::get_if<Readout::Dense>(&step);
    if (dense == nullptr || dense->bias || out.architecture() != "gemma-embedding")
      fail("it has modules after its pooling, and llama.cpp runs only EmbeddingGemma's two dense layers");
    out.set_size(dense->part + "_feat_in", std::exchange(width, dense->width));
    out.set_size(dense->part + "_feat_out", width);
  }
  if (!readout.steps.empty() && std::holds_alternative<Readout::UnitLength>(readout.steps.back())) return;
  out.caveats.emplace_back("a GGUF file's vectors have length 1, which this model's do not");
  readout.steps.emplace_back(Readout::UnitLength{});
}

void note_other_scores(const Readout& readout, Description& out) {
  const std::string_view architecture = out.architecture();
  if (architecture == "qwen3") {
    if (!std::holds_alternative<Readout::Verdict>(readout.steps.front()))
      out.caveats.emplace_back("llama.cpp takes the softmax of this model's scores");
  } else if (architecture != "bert" && architecture != "modern-bert") {
    out.caveats.push_back(
        fmt::format("llama.cpp will not load the file, as its {} has no classifier", architecture));
  } else if (out.model.token_types > 1) {
    out.caveats.emplace_back("llama.cpp gives both texts of a pair one token type, so its scores differ");
  }
}

void write_classifier(Readout& readout, Description& out) {
  out.set_size("pooling_type", static_cast<int64_t>(Pooling::rank));
  out.metadata.set_strings(out.key("classifier.output_labels"), readout.settings.labels);
  if (readout.steps.empty()) return;
  note_other_scores(readout, out);
  if (auto* verdict = std::get_if<Readout::Verdict>(&readout.steps.front())) {
    if (!verdict->no) fail("it scores by one token's logit, and a file only by yes against no");
    *verdict = {.yes = 0, .no = 1, .classifier_rows = 2};
    out.metadata.set_strings(out.key("classifier.output_labels"), {"yes", "no"});
  }
  // Only ModernBERT's head, which has a norm, has options.
  const auto is_norm = [](const Readout::Step& step) {
    return std::holds_alternative<Readout::Normed>(step);
  };
  const auto* dense = std::get_if<Readout::Dense>(&readout.steps.front());
  if (dense == nullptr || std::ranges::none_of(readout.steps, is_norm)) return;
  set_pooling(out, "classifier.pooling_type", readout.pooling);
  out.set_string("classifier.activation", dense->activation);
}

}  // namespace

std::optional<Readout> read_readout(Settings& settings, const Family& family, const Decoder& model,
                                    Task task) {
  // The tensors tell these sizes.
  for (const char* start : {"dense_2_feat_", "dense_3_feat_", "embedding_length_out"}) settings.ignore(start);
  // An embedder's config may have a classifier's keys too.
  settings.ignore("classifier.");
  Pooling pooling = read_pooling(settings, "pooling_type", Pooling::none, Pooling::rank);
  if (pooling == Pooling::none) pooling = usual_pooling(settings, model, task);
  if (pooling == Pooling::none) return std::nullopt;

  Readout readout = pooling != Pooling::rank ? read_embedder(settings, pooling)
                    : model.is_two_way()     ? read_two_way_classifier(settings, model)
                                             : read_causal_classifier(settings, model);
  readout.settings.max_length = readout.settings.max_positions = model.context_window;
  if (readout.settings.labels.size() == 1) readout.settings.activation = EncoderSettings::Activation::sigmoid;
  adopt_pair_template(readout, family);
  return readout;
}

void write_readout(Description& out) {
  Readout& readout = out.model.readout.value();
  (readout.settings.labels.empty() ? write_embedder : write_classifier)(readout, out);
}

}  // namespace ck::gguf
