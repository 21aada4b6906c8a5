#include "service/models.hpp"

#include <algorithm>

#include "generate/largest_context.hpp"
#include "service/encoder_lane.hpp"
#include "service/text_lane.hpp"

namespace ck::serve {
namespace {

void load_weights_alone(Engine& engine, int threads) {
  const int64_t context = std::min(PageTable::slots, context_for(engine.graph(), 0));
  TextBatch(engine, {.threads = threads, .context = context}).load_weights();
}

}  // namespace

Models::Opened::Opened(cli::LoadedModel model, bool chats) : loaded(std::move(model)) {
  if (!loaded.encoder) language.emplace(loaded.folder, chats, loaded.generation);
}

Models::Opened& Models::open(const std::string& name, const cli::ModelArguments& arguments,
                             const ServeOptions& options) {
  Opened& model = opened_.emplace_back(cli::load(arguments, options.compute), true);
  served_.push_back({.name = name, .encoder = model.loaded.encoder.get(), .defaults = options.defaults});
  if (!model.language) return model;
  served_.back().language = &*model.language;
  about(arguments.name, [&] { vocab_of(model.loaded.engine->graph()); });
  warn_of_unapplied(*model.language);
  if (model.language->tokenizer() == nullptr)
    warn("{} takes only token ids: {}", name, model.language->tokenizer_problem());
  return model;
}

void Models::open_all(const ServeOptions& options) {
  cli::ModelArguments arguments = options.weights;
  for (const NamedSource& model : options.models) {
    arguments.name = model.source;
    open(model.name, arguments, options);
  }
  if (options.adapters.empty() && options.draft.empty()) return;

  const auto first =
      std::ranges::find_if(opened_, [](const Opened& model) { return model.language.has_value(); });
  if (first == opened_.end()) throw cli::UsageError("--adapter and --draft need a model that generates text");
  Opened& base = *first;
  const NamedSource& named = options.models[first - opened_.begin()];
  arguments.name = named.source;
  if (std::optional<cli::LoadedModel> draft = options.load_draft(arguments, options.compute))
    draft_.emplace(std::move(*draft), false);
  base.has_draft = draft_.has_value();
  for (const NamedSource& adapter : options.adapters) {
    arguments.options.adapter = adapter.source;
    Opened& adapted = open(adapter.name, arguments, options);
    adapted.loaded.engine->share_weights_of(*base.loaded.engine);
    adapted.has_draft = base.has_draft;
    served_.back().parent = named.name;
  }
}

void Models::add_text_lane(size_t index, int64_t later_caches, const ServeOptions& options,
                           TaskPool& writers) {
  Opened& model = opened_[index];
  Engine& engine = *model.loaded.engine;
  GeneratorOptions generating{.scheduling = {.threads = options.compute.threads,
                                             .parallel = options.parallel,
                                             .cache_tokens = options.cache_tokens,
                                             .later_caches = later_caches},
                              .ngrams = options.ngrams};
  SchedulerOptions& scheduling = generating.scheduling;
  scheduling.context = options.context ? *options.context : largest_context(engine, scheduling);
  if (options.models.size() > 1)
    scheduling.context = std::min(scheduling.context, context_for(engine.graph(), 0));
  if (options.cache_tokens != 0 && !options.context)
    scheduling.context = std::min(scheduling.context, options.cache_tokens);
  if (options.snapshot_megabytes) scheduling.snapshot_bytes = *options.snapshot_megabytes * 1'000'000;
  if (model.has_draft) generating.draft = {draft_->loaded.engine.get(), &*draft_->language};

  auto generator = std::make_unique<Generator>(TextModel{&engine, &*model.language}, generating);
  generator->load_weights();
  const Scheduler& scheduler = generator->scheduler();
  served_[index].context = scheduler.context();
  served_[index].vocab = scheduler.vocab();
  notify(fmt::format("{}: a context of {} tokens, and {} at a time", served_[index].name, scheduler.context(),
                     scheduler.batch().sequences()));
  lanes_[index] = std::make_unique<TextLane>(std::move(generator), options.parallel + options.queue, writers);
}

void Models::load(size_t index, const ServeOptions& options, TaskPool& writers) {
  Engine& engine = *opened_[index].loaded.engine;
  const int threads = options.compute.threads;
  if (opened_[index].language) return load_weights_alone(engine, threads);
  lanes_[index] = std::make_unique<EncoderLane>(engine, threads, options.parallel + options.queue, writers);
}

// All are opened before any is loaded, so that a wrong name is told at once. And the caches come last, as
// they share what the weights leave.
Models::Models(const ServeOptions& options, TaskPool& writers) {
  open_all(options);
  lanes_.resize(opened_.size());
  if (draft_)
    about(options.draft, [&] { load_weights_alone(*draft_->loaded.engine, options.compute.threads); });
  int64_t caches = 0;
  for (size_t i = 0; i < opened_.size(); ++i) {
    // The first with a cache counts its own weights as it sizes that.
    if (caches > 0 || !opened_[i].language) about(served_[i].name, [&] { load(i, options, writers); });
    caches += opened_[i].caches();
  }
  for (size_t i = 0; i < opened_.size(); ++i) {
    if (opened_[i].language) about(served_[i].name, [&] { add_text_lane(i, caches - 1, options, writers); });
    caches -= opened_[i].caches();
  }
}

}  // namespace ck::serve
