#include <boost/json/value.hpp>

#include "generate/divergence.hpp"
#include "language/language.hpp"
#include "run.hpp"

namespace ck::cli {
namespace {

boost::json::object report_perplexity(const Perplexity& result, const Reporter& reporter) {
  if (!reporter.json()) {
    print(fmt::format("perplexity {:.4f} over {} tokens in {} windows of {}\n", result.value,
                      result.scored_tokens, result.windows, result.window_tokens));
  }
  return {{"perplexity", result.value},
          {"scored_tokens", result.scored_tokens},
          {"windows", result.windows},
          {"window_tokens", result.window_tokens}};
}

boost::json::object report_divergence(const Divergence& result, const Reporter& reporter) {
  boost::json::object fields = report_perplexity(result.perplexity, reporter);
  if (!reporter.json()) {
    print(fmt::format(
        "the original has {:.4f}; KL divergence from it {:.6f} ± {:.6f}; same top token {:.1f}%\n",
        result.original_perplexity, result.mean, result.standard_error, 100 * result.same_top));
  }
  fields["original_perplexity"] = result.original_perplexity;
  fields["kl_divergence"] = result.mean;
  fields["kl_standard_error"] = result.standard_error;
  fields["same_top_token"] = result.same_top;
  return fields;
}

}  // namespace

int run_perplexity(const LoadedModel& model, const LoadedModel* original, const std::string& file,
                   std::optional<int64_t> context, int threads, Reporter& reporter) {
  const ScoredText text = ScoredText::read(file, Language(model.folder, false, model.generation));
  int64_t usual = std::min(ScoredText::usual_window, context_for(model.engine->graph(), 0));
  if (original != nullptr) {
    usual = std::min(usual, context_for(original->engine->graph(), 0));
    const Language language(original->folder, false, original->generation);
    if (language.tokenizer() != nullptr && ScoredText::read(file, language).tokens != text.tokens)
      warn("{}: the original's tokenizer gives other tokens; both models get the same ones", file);
  }
  const int64_t window = context.value_or(usual);
  Sequence sequence(*model.engine, {threads, window});
  sequence.session().profile_into(reporter.profile());
  reporter.explain(sequence, window, true);
  if (original == nullptr) {
    reporter.finish(report_perplexity(
        about(file, [&] { return measure_perplexity(sequence, text.tokens, text.start); }), reporter));
    return success;
  }
  Sequence original_sequence(*original->engine, {threads, window});
  const Divergence result =
      about(file, [&] { return measure_divergence(original_sequence, sequence, text.tokens, text.start); });
  reporter.finish(report_divergence(result, reporter));
  return success;
}

}  // namespace ck::cli
