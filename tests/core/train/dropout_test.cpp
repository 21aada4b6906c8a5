#include "train/start/dropout.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sdk/dropout.hpp"
#include "sketches.hpp"
#include "support/json.hpp"

namespace ck::test {
namespace {

/// With the rates of the fixtures. Each place has its own.
SketchedModel with_dropout(const char* folder, double lora_rate = 0) {
  SketchedModel model(fixture(folder));
  const Json config = Json::parse(
      R"({"attn_pdrop": 0.2, "attention_dropout": 0.2, "embd_pdrop": 0.3, "resid_pdrop": 0.1})", "config");
  std::optional<Lora> lora;
  if (lora_rate != 0) {
    lora = model.add_adapters({});
    lora->options.dropout = lora_rate;
  }
  model.options.backward.dropout =
      dropout_sites(model.graph, dropouts_of(config, model.graph), lora ? &*lora : nullptr);
  return model;
}

Batch keyed_batch() {
  Batch batch = sketched_batch();
  batch.keys.resize(batch.tokens.size());
  std::iota(batch.keys.begin(), batch.keys.end(), 0);
  return batch;
}

Trainer trainer_of(const SketchedModel& model) {
  return {model.graph, *model.weights, select_backends("auto"), model.options};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(dropout)

BOOST_AUTO_TEST_CASE(transformers_and_peft_agree_when_given_the_same_masks) {
  const auto check = [](const char* folder, double lora_rate, const std::string& answers) {
    check_sketches(with_dropout(folder, lora_rate), keyed_batch(),
                   fixture("gradients/dropout") / (answers + ".safetensors"));
  };
  check("models/gpt2_prefixed", 0, "gpt2_prefixed");
  check("families/gemma4_e4b", 0, "gemma4_e4b");
  check("families/phi3", 0.4, "phi3-lora");
}

BOOST_AUTO_TEST_CASE(validation_has_none) {
  const char* folder = "models/gpt2_prefixed";
  BOOST_TEST(trainer_of(with_dropout(folder)).evaluate(keyed_batch()) ==
             trainer_of(SketchedModel(fixture(folder))).evaluate(keyed_batch()));
}

BOOST_AUTO_TEST_CASE(threads_and_recomputation_keep_the_bits) {
  const auto gradients = [](int threads, bool recompute) {
    SketchedModel model = with_dropout("models/gpt2_prefixed");
    model.options.threads = threads;
    model.options.backward.recompute = recompute;
    Trainer trainer = trainer_of(model);
    trainer.accumulate(keyed_batch(), 1);
    return gradients_of(trainer);
  };
  BOOST_TEST((gradients(3, true) == gradients(1, false)));
}

BOOST_AUTO_TEST_CASE(masks_have_their_rate_keep_the_mean_and_are_independent) {
  constexpr int side = 400;
  // Five standard deviations of a share.
  const auto is_near = [](double count, double share) {
    return std::abs(count / (side * side) - share) < 5 * std::sqrt(share * (1 - share)) / side;
  };
  for (const double rate : {0.01, 0.1, 0.5, 0.9}) {
    const auto factor = [&](uint32_t key, int64_t salt, int64_t column) {
      return sdk::Mask::of(key, rate).part(salt).at(column);
    };
    double sum = 0;
    // Those that are dropped; and those whose neighbour by key, by salt or by column is dropped too.
    std::array<double, 4> counts{};
    for (uint32_t key = 0; key < side; ++key) {
      for (int64_t column = 0; column < side; ++column) {
        sum += factor(key, 0, column);
        if (factor(key, 0, column) != 0) continue;
        const std::array others{0.0F, factor(key + 1, 0, column), factor(key, 1, column),
                                factor(key, 0, column + 1)};
        for (size_t i = 0; i < others.size(); ++i) counts.at(i) += others.at(i) == 0 ? 1 : 0;
      }
    }
    BOOST_TEST(is_near(counts[0], rate), rate);
    BOOST_TEST(is_near(sum * (1 - rate), 1 - rate), rate);
    for (const double both : std::span(counts).subspan(1)) BOOST_TEST(is_near(both, rate * rate), rate);
  }
}

BOOST_AUTO_TEST_CASE(a_rate_out_of_range_or_without_a_place_is_refused_by_its_key) {
  const Graph graph = tiny_model("llama").graph;
  const auto place = [&](Dropout dropout) {
    return [&, dropout] { dropout_sites(graph, {&dropout, 1}, nullptr); };
  };
  BOOST_TEST(fails_with("attention_dropout is 1, but", place({.key = "attention_dropout", .rate = 1})));
  BOOST_TEST(fails_with("embd_pdrop is 0.1, but the graph lacks",
                        place({"embd_pdrop", Dropout::Place::embedding, 0.1})));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
