// LongRoPE, against two models that have only its short and only its long factors.
#include <algorithm>

#include "edited_models.hpp"
#include "generate/perplexity.hpp"

namespace ck::test {
namespace {

struct LongRope {
  static constexpr size_t limit = 140;

  void use(const Model& model, bool is_dense) {
    const auto make = [&](Model edited) {
      return is_dense ? dense_engine_for(std::move(edited)) : engine_for(std::move(edited), "auto");
    };
    engine = make(with_long_rope(model, limit));
    only_short = make(model);
    only_long = make(with_long_rope(model, std::nullopt));
  }
  /// The logits of each token from `first` on, if the first `prompt_size` come at once and the rest singly.
  std::vector<float> expected(std::span<const int32_t> text, size_t prompt_size, size_t first) const {
    Sequence short_text(*only_short, {.threads = 1, .context = 256});
    Sequence long_text(*only_long, {.threads = 1, .context = 256});
    std::vector<float> logits = all_logits(long_text, text);
    if (prompt_size <= limit)
      std::ranges::copy(all_logits(short_text, text.first(std::min(limit, text.size()))), logits.begin());
    return {logits.begin() + static_cast<ptrdiff_t>(first * small_vocab), logits.end()};
  }

  std::unique_ptr<Engine> engine;
  std::unique_ptr<Engine> only_short;
  std::unique_ptr<Engine> only_long;
  std::mt19937 random{3};
  std::vector<int32_t> tokens = with_random_tokens({}, 170, random);
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(length_regimes, LongRope)

BOOST_AUTO_TEST_CASE(jobs_of_one_text_cross_the_limit_with_drafts_and_share_nothing_across_it) {
  for (const int kind : {0, 1, 2, 3}) {
    use(kind < 2 ? small_model(DType::bf16, 50) : hybrid_model(DType::bf16), kind % 2 == 1);
    Scheduler scheduler(*engine, {.context = 256, .parallel = 3, .chunk = 60});
    std::vector<std::shared_ptr<ScriptedJob>> jobs;
    for (const size_t prompt_size : {120, 141, 140, 100, 160, 139, 135, 150}) {
      const auto job = jobs.emplace_back(std::make_shared<ScriptedJob>(tokens, prompt_size));
      job->script.resize(prompt_size + 10 + (prompt_size == 120 ? 20 : 0));
      job->echoes = jobs.size() > 6;
      job->guesses.emplace(prompt_size);
      scheduler.submit(job);
    }
    run_all(scheduler);
    for (const auto& job : jobs) {
      BOOST_TEST(
          (job->is_done() && job->logits == expected(job->script, job->prompt_size, job->first_position())),
          "kind " << kind << ", prompt of " << job->prompt_size);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_sequence_crosses_it_both_ways) {
  for (const Model& model : {small_model(DType::bf16), hybrid_model(DType::bf16)}) {
    use(model, false);
    const std::span<const int32_t> text(tokens);
    Sequence sequence(*engine, {.context = 256, .chunk = 60, .snapshot_bytes = std::nullopt});
    BOOST_TEST((all_logits(sequence, text) == expected(text, text.size(), 0)));
    sequence.rewind(130);
    std::vector<float> logits;
    for (const int32_t token : text.subspan(130))
      std::ranges::copy(sequence.step({&token, 1}), std::back_inserter(logits));
    BOOST_TEST((logits == expected(text, 130, 130)));
    BOOST_TEST((logits != expected(text, text.size(), 130)));
  }
}

BOOST_AUTO_TEST_CASE(perplexity_and_a_single_run_go_by_the_whole_window) {
  use(small_model(DType::fp32), false);
  for (const int64_t size : {int64_t{limit}, int64_t{limit + 1}}) {
    Engine& plain = size == limit ? *only_short : *only_long;
    const auto perplexity = [&](Engine& used) {
      Sequence sequence(used, {.context = size});
      return measure_perplexity(sequence, tokens, std::nullopt).value;
    };
    BOOST_TEST(perplexity(*engine) == perplexity(plain));
    const auto bytes = std::as_bytes(std::span(tokens).first(size));
    const auto logits = [&](Engine& used) {
      return Session(used, 1)
          .evaluate({{"tokens", {DType::int32, {size}, {bytes.begin(), bytes.end()}}}})
          .at("logits")
          .bytes;
    };
    BOOST_TEST((logits(*engine) == logits(plain)));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
