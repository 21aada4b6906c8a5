#include "generate/draft_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <vector>

#include "generate/ngram_drafter.hpp"
#include "generate/step_budget.hpp"
#include "ir/structure.hpp"
#include "runtime/text_model.hpp"

namespace ck {
namespace {

// Embeddings are padded to different sizes, and a fine-tune gives names to spare tokens. Neither matters.
void check_vocabularies(TextModel draft, int64_t draft_vocab, TextModel target, int64_t target_vocab) {
  const Tokenizer* ours = draft.language->tokenizer();
  const Tokenizer* theirs = target.language->tokenizer();
  if (ours == nullptr || theirs == nullptr) {
    if (draft_vocab == target_vocab) return;
    fail("the draft's vocabulary has {} tokens, but the model's has {}", draft_vocab, target_vocab);
  }
  for (TokenId id = 0; id < std::min(draft_vocab, target_vocab); ++id) {
    const std::string in_draft = ours->decode({&id, 1});
    const std::string in_target = theirs->decode({&id, 1});
    if (in_draft == in_target || in_draft.empty() || in_target.empty()) continue;
    fail("the draft has another vocabulary: token {} is {:?} there, but {:?} in the model", id, in_draft,
         in_target);
  }
}

SchedulerOptions options_for_draft(const Graph& graph, const SchedulerOptions& target) {
  SchedulerOptions options = target;
  options.context = std::min(target.context, context_for(graph, 0));
  // A request needs its text with and without the guesses, and only a few requests draft at a time.
  options.has_one_job = false;
  options.most_snapshots = 1 + 2 * std::min(target.parallel, StepBudget::cheap_rows / 2);
  return options;
}

/// Runs the model for as long as `take` asks for more.
class GuessingJob final : public Job {
 public:
  using Take = std::function<std::optional<TokenId>(std::span<const float> logits)>;

  GuessingJob(std::span<const TokenId> tokens, std::string_view salt, Take take)
      : tokens_(tokens), salt_(salt), take_(std::move(take)) {}

  std::span<const TokenId> prompt() const override { return tokens_; }
  bool prompt_will_grow() const override { return true; }
  std::string_view cache_salt() const override { return salt_; }
  std::optional<TokenId> choose(std::span<const TokenId> /*tokens*/, std::span<const float> logits) override {
    return take_(logits);
  }
  // A draft that fails is only shorter.
  void end(const Ending& /*ending*/) override {}

 private:
  std::span<const TokenId> tokens_;
  std::string_view salt_;
  Take take_;
};

class ModelDrafter final : public Drafter {
 public:
  ModelDrafter(Scheduler& scheduler, int64_t vocab, double effort, bool ngrams, std::string salt)
      : scheduler_(scheduler), vocab_(vocab), effort_(effort), salt_(std::move(salt)) {
    if (ngrams) ngrams_.emplace();
  }

  void follow(std::span<const TokenId> tokens) override {
    if (ngrams_) ngrams_->follow(tokens);
    if (guesses_.empty()) return;
    const bool hit = guesses_.front().token == tokens.back();
    by_confidence_[guesses_.front().confidence].note(hit);
    overall_.note(hit);
    guesses_.erase(guesses_.begin(), hit ? guesses_.begin() + 1 : guesses_.end());
  }

  size_t draft(std::span<const TokenId> tokens, std::span<TokenId> room, DraftBudget budget) override {
    constexpr double likely = 0.85;
    guesses_.clear();
    if ((ngrams_ && ngrams_->chance() > likely) || !is_worth_running(tokens, budget))
      return ngrams_ ? ngrams_->draft(tokens, room, budget) : 0;

    size_t count = 0;
    const auto take = [&](std::span<const float> logits) -> std::optional<TokenId> {
      const Guess guess = guesses_.emplace_back(best_of(logits.first(vocab_)));
      const double chance = by_confidence_[guess.confidence].value();
      if (!budget.pays(chance)) return std::nullopt;
      budget.add(chance);
      room[count++] = guess.token;
      if (count == room.size() || !budget.pays(overall_.value(), effort_)) return std::nullopt;
      return guess.token;
    };
    scheduler_.submit(std::make_shared<GuessingJob>(tokens, salt_, take));
    while (scheduler_.step()) {
    }
    return count;
  }

 private:
  struct Guess {
    TokenId token;
    /// The draft's own probability for it, as an index of `by_confidence_`.
    size_t confidence;
  };

  static Guess best_of(std::span<const float> logits) {
    constexpr float negligible = -10;
    constexpr std::array<float, 4> least{0.3F, 0.5F, 0.7F, 0.9F};
    const auto best = std::ranges::max_element(logits);
    float total = 0;
    for (const float logit : logits) {
      if (logit - *best > negligible) total += std::exp(logit - *best);
    }
    return {static_cast<TokenId>(best - logits.begin()),
            static_cast<size_t>(std::ranges::upper_bound(least, 1 / total) - least.begin())};
  }

  // After a run of misses it still looks now and then, as the text may have become easier.
  bool is_worth_running(std::span<const TokenId> tokens, const DraftBudget& budget) {
    constexpr int64_t steps_between_looks = 16;
    if (std::ssize(tokens) >= scheduler_.context() || std::ranges::max(tokens) >= vocab_) return false;
    // Without a snapshot, each wrong guess would have it read the whole text again.
    if (scheduler_.batch().is_recurrent() && scheduler_.batch().snapshots() == 0) return false;
    if (budget.pays(overall_.value(), effort_)) return true;
    return budget.pays(1, effort_) && ++steps_without_ % steps_between_looks == 0;
  }

  Scheduler& scheduler_;
  int64_t vocab_;
  double effort_;
  std::string salt_;
  std::optional<NgramDrafter> ngrams_;
  /// Those that no new token has judged yet.
  std::vector<Guess> guesses_;
  std::array<HitRate, 5> by_confidence_{0.3, 0.45, 0.6, 0.8, 0.95};
  HitRate overall_{0.75};
  int64_t steps_without_ = 0;
};

}  // namespace

DraftModel::DraftModel(TextModel draft, TextModel target, int64_t target_vocab,
                       const SchedulerOptions& options)
    : scheduler_(*draft.engine, options_for_draft(draft.engine->graph(), options)),
      shared_vocab_(std::min(scheduler_.vocab(), target_vocab)),
      effort_(static_cast<double>(parameter_count(draft.engine->graph())) /
              static_cast<double>(parameter_count(target.engine->graph()))) {
  check_vocabularies(draft, scheduler_.vocab(), target, target_vocab);
  // A draft that large cannot gain, but it was asked for, so its hits decide.
  constexpr double most_effort = 0.3;
  effort_ = std::min(most_effort, effort_);
}

std::unique_ptr<Drafter> DraftModel::new_drafter(bool ngrams, std::string cache_salt) {
  return std::make_unique<ModelDrafter>(scheduler_, shared_vocab_, effort_, ngrams, std::move(cache_salt));
}

}  // namespace ck
