#include "text_models.hpp"

#include "common/overwriting.hpp"
#include "generate/largest_context.hpp"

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
  return options_.context ? *options_.context : ck::largest_context(engine_, scheduling(0, 1));
}

void TextModels::protect_files_from(const fs::path& output) const { refuse_overwriting(output, places_); }

SchedulerOptions TextModels::scheduling(int64_t context, int64_t parallel) const {
  SchedulerOptions options{.threads = threads_, .context = context, .parallel = parallel};
  if (options_.snapshot_megabytes) options.snapshot_bytes = *options_.snapshot_megabytes * 1'000'000;
  options.has_one_job = options_.requests_file.empty() && !options_.converses();
  return options;
}

std::unique_ptr<Generator> TextModels::new_generator(int64_t context, int64_t parallel, int64_t prompt_size,
                                                     Reporter& reporter) const {
  GeneratorOptions options{.scheduling = scheduling(context, parallel), .ngrams = options_.ngrams};
  if (draft_language_) options.draft = {draft_engine_, &*draft_language_};
  auto generator = std::make_unique<Generator>(model(), options);
  generator->scheduler().session().profile_into(reporter.profile());
  reporter.explain(generator->scheduler(), prompt_size);
  generator->load_weights();
  return generator;
}

}  // namespace ck::cli
