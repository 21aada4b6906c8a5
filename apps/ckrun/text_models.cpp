#include "text_models.hpp"

namespace ck::cli {

TextModels::TextModels(const LoadedModel& model, const LoadedModel* draft, const TextOptions& options,
                       int threads)
    : engine_(*model.engine),
      options_(options),
      threads_(threads),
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

std::unique_ptr<Generator> TextModels::new_generator(int64_t context, int64_t parallel, int64_t prompt_size,
                                                     Reporter& reporter) const {
  GeneratorOptions options{.scheduling = {.threads = threads_, .context = context, .parallel = parallel},
                           .ngrams = options_.ngrams};
  if (options_.snapshot_megabytes)
    options.scheduling.snapshot_bytes = *options_.snapshot_megabytes * 1'000'000;
  options.scheduling.has_one_job = options_.requests_file.empty() && !options_.converses();
  if (draft_language_) options.draft = {draft_engine_, &*draft_language_};
  auto generator = std::make_unique<Generator>(TextModel{&engine_, &language_}, options);
  generator->scheduler().session().profile_into(reporter.profile());
  reporter.explain(generator->scheduler(), prompt_size);
  generator->load_weights();
  return generator;
}

}  // namespace ck::cli
