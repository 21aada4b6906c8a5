#include "comparison.hpp"

#include <algorithm>
#include <utility>

#include "ir/encoder_names.hpp"
#include "language/language.hpp"

namespace ck::cli {

Comparison::Comparison(Model original, fs::path text, std::optional<int64_t> context,
                       const ComputeOptions& compute)
    : original_(std::move(original)),
      file_(std::move(text)),
      backends_(select_backends(compute.backend, compute.strict)),
      threads_(compute.threads) {
  constexpr size_t fewest_tokens = 3;
  if (is_encoder(original_.graph))
    throw UsageError("--kl-text is for a model that generates, not an encoder");
  window_ = context_for(original_.graph, context.value_or(0));
  if (!context) window_ = std::min(window_, ScoredText::usual_window);
  text_ = ScoredText::read(file_, Language(original_.folder, false, original_.generation));
  if (text_.tokens.size() < fewest_tokens)
    fail("{}: the text is too short to compare the models on", file_.string());
}

Divergence Comparison::measure(const fs::path& exported) const {
  const Model model = open_model(exported);
  Engine before(original_.graph, original_.weights, backends_);
  Engine after(model.graph, model.weights, backends_);
  Sequence original(before, {threads_, window_});
  Sequence other(after, {threads_, std::min(window_, context_for(model.graph, 0))});
  return about(file_.string(),
               [&] { return measure_divergence(original, other, text_.tokens, text_.start); });
}

}  // namespace ck::cli
