#include "generate/perplexity.hpp"

#include <boost/json/value.hpp>

#include "language/language.hpp"
#include "run.hpp"
#include "support/text_file.hpp"

namespace ck::cli {

int run_perplexity(const LoadedModel& model, const std::string& file, std::optional<int64_t> context,
                   int threads, Reporter& reporter) {
  constexpr int64_t default_window = 512;
  const Language language(model.folder, false, model.generation);
  const std::string text = read_text(file, Tokenizer::max_text_bytes);
  const std::vector<TokenId> tokens = about(file, [&] { return language.encode(text); });
  const std::vector<TokenId> added = language.tokenizer()->encode("");
  const bool adds_start = !added.empty() && added.front() == tokens.front();

  const int64_t window = context.value_or(std::min(default_window, context_for(model.engine->graph(), 0)));
  Sequence sequence(*model.engine, {threads, window});
  sequence.session().profile_into(reporter.profile());
  reporter.explain(sequence, window, true);
  const Perplexity result = about(file, [&] {
    return measure_perplexity(sequence, tokens, adds_start ? std::optional(added.front()) : std::nullopt);
  });
  if (!reporter.json()) {
    print(fmt::format("perplexity {:.4f} over {} tokens in {} windows of {}\n", result.value,
                      result.scored_tokens, result.windows, result.window_tokens));
  }
  reporter.finish({{"perplexity", result.value},
                   {"scored_tokens", result.scored_tokens},
                   {"windows", result.windows},
                   {"window_tokens", result.window_tokens}});
  return success;
}

}  // namespace ck::cli
