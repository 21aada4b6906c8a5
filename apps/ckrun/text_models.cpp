#include "text_models.hpp"

#include <numeric>

#include "common/overwriting.hpp"
#include "runtime/text_model.hpp"

namespace ck::cli {

TextModels::TextModels(const LoadedModel& model, const LoadedModel* draft, const TextOptions& options,
                       int threads)
    : engine_(*model.engine),
      options_(options),
      threads_(threads),
      places_(places_of({}, model.folder, engine_.graph())),
      language_(model.folder, !options.raw && options.tokens.empty(), model.generation) {
  warn_of_unapplied(language_);
  if (draft == nullptr) return;
  draft_engine_ = draft->engine.get();
  draft_language_.emplace(draft->folder, false, draft->generation);
}

int64_t TextModels::context_for(const Prompt& prompt, const RequestSettings& settings) const {
  return options_.context_for(engine_.graph(), std::ssize(prompt.tokens),
                              settings.max_tokens ? settings.max_tokens : language_.config().max_new_tokens);
}

int64_t TextModels::largest_context() const {
  if (options_.context) return *options_.context;
  int64_t fitting = options_.context_for(engine_.graph(), 0, 0);
  // A hybrid model would give up its snapshots first, and then read the whole chat for each turn.
  const int64_t snapshots = unloaded_generator(fitting, 1)->scheduler().batch().snapshots();
  const auto fits = [&](int64_t context) {
    const std::unique_ptr<Generator> generator = unloaded_generator(context, 1);
    const TextBatch& batch = generator->scheduler().batch();
    return batch.snapshots() >= snapshots && batch.leaves_memory();
  };
  int64_t too_long = ck::context_for(engine_.graph(), 0);
  if (fits(too_long)) return too_long;
  while (too_long - fitting > fitting / 16 + 1) {
    const int64_t middle = std::midpoint(fitting, too_long);
    (fits(middle) ? fitting : too_long) = middle;
  }
  return fitting;
}

void TextModels::protect_files_from(const fs::path& output) const { refuse_overwriting(output, places_); }

std::unique_ptr<Generator> TextModels::unloaded_generator(int64_t context, int64_t parallel) const {
  GeneratorOptions options{.scheduling = {.threads = threads_, .context = context, .parallel = parallel},
                           .ngrams = options_.ngrams};
  if (options_.snapshot_megabytes)
    options.scheduling.snapshot_bytes = *options_.snapshot_megabytes * 1'000'000;
  options.scheduling.has_one_job = options_.requests_file.empty() && !options_.converses();
  if (draft_language_) options.draft = {draft_engine_, &*draft_language_};
  return std::make_unique<Generator>(TextModel{&engine_, &language_}, options);
}

std::unique_ptr<Generator> TextModels::new_generator(int64_t context, int64_t parallel, int64_t prompt_size,
                                                     Reporter& reporter) const {
  std::unique_ptr<Generator> generator = unloaded_generator(context, parallel);
  generator->scheduler().session().profile_into(reporter.profile());
  reporter.explain(generator->scheduler(), prompt_size);
  generator->load_weights();
  return generator;
}

}  // namespace ck::cli
