#include "common/speculation_options.hpp"

#include "runtime/text_model.hpp"

namespace ck::cli {

void SpeculationOptions::add_speculation_to(CommandLine& line) {
  const auto take_kind = [this](const std::string& name) {
    if (name != "off" && name != "ngram") fail("expected off or ngram, found '{}'", name);
    ngrams = name == "ngram";
  };
  line.section("Speculation (the text is the same with and without it)");
  line.option("speculate", "KIND", take_kind,
              "ngram (default) guesses tokens from the context, and off does not");
  line.text("draft", "MODEL", draft, "Let this smaller model, of the same vocabulary, guess tokens");
}

// Of the model's options, those that name its own files are not the draft's.
std::optional<LoadedModel> SpeculationOptions::load_draft(ModelArguments model,
                                                          const ComputeOptions& compute) const {
  if (draft.empty()) return std::nullopt;
  model.name = draft;
  model.options.weights.clear();
  model.options.adapter.clear();
  model.options.check_tokenizer = nullptr;
  model.options.task = Task::generate;
  LoadedModel loaded = load(model, compute);
  about(draft, [&] { vocab_of(loaded.engine->graph()); });
  return loaded;
}

}  // namespace ck::cli
