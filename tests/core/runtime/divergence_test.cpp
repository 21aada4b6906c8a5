#include "generate/divergence.hpp"

#include <algorithm>
#include <cmath>

#include "helpers/testing.hpp"
#include "models/models.hpp"
#include "support/split_mix.hpp"

namespace ck::test {
namespace {

std::vector<double> probabilities_of(std::span<const float> logits) {
  std::vector<double> shares(logits.begin(), logits.end());
  double total = 0;
  for (double& share : shares) total += share = std::exp(share);
  for (double& share : shares) share /= total;
  return shares;
}

struct TwoModels {
  static constexpr int64_t window = 21;

  TwoModels() {
    for (size_t i = 0; i < tokens.size(); ++i)
      tokens[i] = static_cast<int32_t>(split_mix(4, i) % original.vocab());
  }

  static std::unique_ptr<Engine> engine_as(DType dtype) {
    return engine_for(open_model(fixture("gguf/models/llama_k/model.gguf"), {.dtype = dtype}), "auto");
  }

  std::unique_ptr<Engine> exact = engine_as(DType::fp32);
  std::unique_ptr<Engine> rounded = engine_as(DType::q4_0);
  Sequence original{*exact, {.threads = 1, .context = window, .chunk = 4}};
  Sequence other{*rounded, {.threads = 1, .context = window, .chunk = 7}};
  std::vector<int32_t> tokens = std::vector<int32_t>(2 * window + 5);
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(divergence, TwoModels)

BOOST_AUTO_TEST_CASE(it_is_what_the_logits_give_in_float64) {
  const int64_t vocab = original.vocab();
  double sum = 0;
  double squares = 0;
  double same = 0;
  for (const int64_t first : {int64_t{0}, window}) {
    std::vector<int32_t> part(tokens.begin() + first, tokens.begin() + first + window);
    part.front() = 1;
    original.rewind(0);
    other.rewind(0);
    const std::vector<float> original_logits = all_logits(original, part);
    const std::vector<float> logits = all_logits(other, part);
    for (int64_t row = 10; row < 20; ++row) {
      const std::vector<double> p = probabilities_of(std::span(original_logits).subspan(row * vocab, vocab));
      const std::vector<double> q = probabilities_of(std::span(logits).subspan(row * vocab, vocab));
      double here = 0;
      for (int64_t id = 0; id < vocab; ++id) here += p[id] * std::log(p[id] / q[id]);
      sum += here;
      squares += here * here;
      same += std::ranges::max_element(p) - p.begin() == std::ranges::max_element(q) - q.begin() ? 1 : 0;
    }
  }
  const Divergence result = measure_divergence(original, other, tokens, 1);
  const auto near = boost::test_tools::tolerance(1e-5);
  BOOST_TEST(sum > 1e-3);
  BOOST_TEST(result.perplexity.scored_tokens == 20);
  BOOST_TEST(result.mean == sum / 20, near);
  BOOST_TEST(result.standard_error == std::sqrt((squares - sum * sum / 20) / 19 / 20), near);
  BOOST_TEST(result.same_top == same / 20);
  BOOST_TEST(result.perplexity.value == measure_perplexity(other, tokens, 1).value, near);
  BOOST_TEST(result.original_perplexity == measure_perplexity(original, tokens, 1).value, near);
}

BOOST_AUTO_TEST_CASE(a_model_does_not_diverge_from_itself) {
  Sequence twin(*exact, {.threads = 1, .context = window, .chunk = 4});
  const Divergence result = measure_divergence(original, twin, tokens, std::nullopt);
  BOOST_TEST(result.mean == 0);
  BOOST_TEST(result.same_top == 1);
}

BOOST_AUTO_TEST_CASE(another_vocabulary_is_refused) {
  const auto engine = engine_for(open_model(fixture("models/llama")), "auto");
  Sequence stranger(*engine, {.threads = 1, .context = window});
  BOOST_TEST(fails_with("cannot be compared", [&] { measure_divergence(original, stranger, tokens, 1); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
