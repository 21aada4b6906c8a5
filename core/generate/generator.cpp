#include "generate/generator.hpp"

#include <algorithm>

#include "generate/ngram_drafter.hpp"
#include "generate/step_budget.hpp"
#include "runtime/text_model.hpp"

namespace ck {
namespace {

// A backend may have other kernels for several rows than for one, so both ends of a draft's range count.
bool is_batch_invariant(const TextBatch& batch) {
  for (const int64_t rows :
       {int64_t{1}, std::min({StepBudget::cheap_rows, batch.chunk(), batch.context()})}) {
    for (const PlannedNode& node : batch.session().plan(batch.lowering_for(rows, rows)).nodes) {
      if ((node.kernel.chosen->kernel->flags & CK_KERNEL_BATCH_INVARIANT) == 0) return false;
    }
  }
  return true;
}

}  // namespace

Generator::Generator(TextModel model, const GeneratorOptions& options)
    : model_(model),
      parallel_(options.scheduling.parallel),
      ngrams_(options.ngrams),
      scheduler_(*model.engine, options.scheduling) {
  if (!options.draft) return;
  SchedulerOptions scheduling = options.scheduling;
  scheduling.context = scheduler_.context();
  draft_.emplace(*options.draft, model, scheduler_.vocab(), scheduling);
}

void Generator::load_weights() {
  scheduler_.load_weights();
  if (draft_) draft_->load_weights();
}

std::shared_ptr<const Request> Generator::submit(Prompt prompt, const RequestSettings& settings,
                                                 RequestListener listener, int64_t context) {
  context = context == 0 ? scheduler_.context() : std::min(context, scheduler_.context());
  check_request(prompt, settings, {scheduler_.vocab(), context, context_for(model_.engine->graph(), 0)});
  Request::Surroundings surroundings{
      .context = context, .drafter = new_drafter(settings.cache_salt), .draft_budget = [this] {
        return DraftBudget(std::min(batch_, parallel_), scheduler_.batch().is_recurrent());
      }};
  const auto request = std::make_shared<Request>(*model_.language, std::move(prompt), settings,
                                                 std::move(surroundings), std::move(listener));
  scheduler_.submit(request);
  return request;
}

bool Generator::step() {
  batch_ = scheduler_.jobs();
  return scheduler_.step();
}

std::unique_ptr<Drafter> Generator::new_drafter(const std::string& cache_salt) {
  if (!ngrams_) ngrams_ = is_batch_invariant(scheduler_.batch());
  if (draft_) return draft_->new_drafter(*ngrams_, cache_salt);
  return *ngrams_ ? std::make_unique<NgramDrafter>() : nullptr;
}

void warn_of_unapplied(const Language& language) {
  const GenerationConfig& config = language.config();
  config.warn_of_unapplied();
  if (!config.stop_strings.empty() && language.tokenizer() == nullptr)
    warn("{}: stop_strings is not applied without a tokenizer", config.file.string());
}

}  // namespace ck
