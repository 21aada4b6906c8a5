#include "encode/encoder.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "encode/encoder_graph.hpp"
#include "helpers/testing.hpp"
#include "models/models.hpp"

namespace ck::test {
namespace {

struct TinyEncoder {
  explicit TinyEncoder(const std::string& name, DType dtype = DType::fp32,
                       const std::string& backend = "auto")
      : model(open_model(fixture("encoders") / name, {.dtype = dtype})),
        language(model),
        engine(model.graph, model.weights, for_encoders(select_backends(backend))) {}

  /// The lengths may be past the model's own limit, which only a table of positions enforces.
  static std::vector<EncoderInput> inputs_of(const std::vector<int>& lengths) {
    std::mt19937 random(lengths.size());
    std::vector<EncoderInput> inputs(lengths.size());
    for (size_t i = 0; i < lengths.size(); ++i)
      std::generate_n(std::back_inserter(inputs[i].ids), lengths[i], [&] { return 5 + random() % 50; });
    return inputs;
  }

  std::vector<float> results(std::vector<EncoderInput> inputs, int threads = 1,
                             const ResultOptions& options = {}) {
    EncoderJob job(language, std::move(inputs), options);
    Encoder(engine, threads).run(job);
    return {job.results().begin(), job.results().end()};
  }

  Model model;
  EncoderLanguage language;
  Engine engine;
};

void check_same_bits_alone(TinyEncoder& tiny, const std::vector<int>& lengths) {
  const std::vector<EncoderInput> inputs = TinyEncoder::inputs_of(lengths);
  Encoder encoder(tiny.engine, 1);
  std::vector<float> alone;
  for (const EncoderInput& input : inputs) {
    EncoderJob job(tiny.language, {input});
    encoder.run(job);
    alone.insert(alone.end(), job.results().begin(), job.results().end());
  }
  BOOST_TEST(std::ranges::all_of(alone, [](float value) { return std::isfinite(value); }));
  BOOST_TEST(tiny.results(inputs, 3) == alone);
}

double length_of(std::span<const float> vector) {
  return std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(encoder)

BOOST_AUTO_TEST_CASE(a_text_has_the_same_bits_alone_and_in_a_batch_on_every_backend) {
  for (const std::string& backend : usable_backends()) {
    for (const DType dtype : {DType::fp32, DType::bf16, DType::q8_0}) {
      BOOST_TEST_CONTEXT(backend << " " << name_of(dtype)) {
        TinyEncoder tiny("bert", dtype, backend);
        check_same_bits_alone(tiny, {1, 3, 17, 33, 47});
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(so_has_a_long_text_with_windows_or_causal_attention) {
  for (const char* name : {"modernbert", "embedding_gemma", "qwen3_embedder"}) {
    BOOST_TEST_CONTEXT(name) {
      TinyEncoder tiny(name, DType::q8_0);
      check_same_bits_alone(tiny, {97, 300, 2, 131, 200, 64});
    }
  }
}

BOOST_AUTO_TEST_CASE(the_last_layer_computes_only_the_pooled_rows_with_the_same_bits) {
  for (const char* name : {"xlm_roberta", "bert_reranker", "qwen3_embedder"}) {
    BOOST_TEST_CONTEXT(name) {
      TinyEncoder tiny(name);
      const std::vector<EncoderInput> inputs = TinyEncoder::inputs_of({20});
      Session whole(tiny.engine, 1);
      const ByName<Tensor> outputs = whole.evaluate(input_tensors(tiny.model.graph, inputs[0]));
      BOOST_TEST(outputs.at(names::hidden).shape[0] == 20);
      BOOST_TEST(tiny.results(inputs, 1, {.raw_scores = true}) ==
                 floats_of(outputs.at(result_of(tiny.model.graph).name)));

      const Encoder encoder(tiny.engine, 1);
      const auto flops = [&](const Session& session) {
        double sum = 0;
        for (const PlannedNode& node : session.plan(encoder.usual_lowering()).nodes) sum += node.op.flops();
        return sum;
      };
      BOOST_TEST(flops(encoder.session()) < 0.95 * flops(whole));
    }
  }
}

BOOST_AUTO_TEST_CASE(memory_grows_with_the_length_and_not_its_square) {
  TinyEncoder tiny("modernbert");
  const Session session(tiny.engine, 1);
  const auto bytes = [&](int64_t rows) {
    return session.plan({.dimensions = {{names::tokens, rows}}}).working_bytes(1);
  };
  BOOST_TEST(bytes(32768) <= 4 * bytes(8192));
}

BOOST_AUTO_TEST_CASE(a_small_job_does_not_wait_for_a_large_one) {
  TinyEncoder tiny("bert");
  Encoder encoder(tiny.engine, 1);
  EncoderJob large(tiny.language, TinyEncoder::inputs_of(std::vector(100, 40)));
  EncoderJob small(tiny.language, TinyEncoder::inputs_of({9, 5}));
  BOOST_TEST(encoder.step(std::array{&large}));
  BOOST_TEST(encoder.step(std::array{&large, &small}));
  BOOST_TEST(small.finished());
  BOOST_TEST(large.tokens_done() < large.tokens() / 2);
  BOOST_TEST(std::ranges::equal(small.results(), tiny.results(small.inputs())));
  BOOST_TEST(!encoder.step(std::array{&small}));
}

BOOST_AUTO_TEST_CASE(jobs_may_come_and_go_within_a_pass) {
  TinyEncoder tiny("bert");
  constexpr double one_node = 1;
  Encoder encoder(tiny.engine, 1, one_node);
  auto dropped = std::make_unique<EncoderJob>(tiny.language, TinyEncoder::inputs_of({30}));
  EncoderJob kept(tiny.language, TinyEncoder::inputs_of({7, 8}));
  EncoderJob paused(tiny.language, TinyEncoder::inputs_of({4, 5, 6}));
  for (int i = 0; i < 5; ++i) encoder.step(std::array{dropped.get(), &kept, &paused});
  BOOST_TEST(kept.tokens_done() == 0);
  dropped.reset();
  EncoderJob late(tiny.language, TinyEncoder::inputs_of({11}));
  while (encoder.step(std::array{&late, &kept})) BOOST_TEST(paused.tokens_done() == 0);
  encoder.run(paused);
  for (const EncoderJob* job : {&kept, &paused, &late})
    BOOST_TEST(std::ranges::equal(job->results(), tiny.results(job->inputs())));
}

BOOST_AUTO_TEST_CASE(fewer_dimensions_are_the_first_ones_normalised_again) {
  TinyEncoder tiny("bert");
  const std::vector<EncoderInput> inputs = TinyEncoder::inputs_of({12});
  const std::vector<float> whole = tiny.results(inputs);
  const std::vector<float> first = tiny.results(inputs, 1, {.dimensions = 5});
  BOOST_TEST_REQUIRE(first.size() == 5U);
  for (size_t i = 0; i < first.size(); ++i)
    BOOST_TEST(std::abs(first[i] - whole[i] / length_of(std::span(whole).first(5))) < 1e-6);
  BOOST_TEST(tiny.results(inputs, 1, {.dimensions = 32, .normalize = true}) == whole);
  BOOST_TEST(fails_with("1 to 32 dimensions", [&] { tiny.results(inputs, 1, {.dimensions = 33}); }));
}

BOOST_AUTO_TEST_CASE(a_model_that_does_not_normalise_does_so_only_when_asked) {
  TinyEncoder tiny("bert_masked");
  const std::vector<EncoderInput> inputs = TinyEncoder::inputs_of({12});
  const std::vector<float> whole = tiny.results(inputs);
  BOOST_TEST(tiny.results(inputs, 1, {.dimensions = 5}) == std::vector(whole.begin(), whole.begin() + 5));
  BOOST_TEST(std::abs(length_of(tiny.results(inputs, 1, {.normalize = true})) - 1) < 1e-6);
}

BOOST_AUTO_TEST_CASE(preparing_keeps_the_order_and_gives_the_first_error) {
  TinyEncoder tiny("bert");
  const Encoder encoder(tiny.engine, 3);
  const auto make = [](size_t i) {
    if (i >= 40) fail("number {}", i);
    return EncoderInput{.cut = static_cast<int64_t>(i)};
  };
  const std::vector<EncoderInput> inputs = encoder.prepare(40, make);
  for (int64_t i = 0; i < 40; ++i) BOOST_TEST(inputs[i].cut == i);
  BOOST_TEST(fails_with("number 40", [&] { encoder.prepare(200, make); }));
}

BOOST_AUTO_TEST_CASE(quantising_spares_the_token_types_and_the_head) {
  const Graph graph = TinyEncoder("bert_classifier", DType::q8_0).model.graph;
  const BufferIndex buffers(graph);
  for (const Node& node : graph.nodes) {
    if (node.bound("ids") == names::token_types)
      BOOST_TEST(!is_quantized(buffers.at(node.bound("table")).dtype));
    // The rows of the MLP's last matrix are not whole blocks.
    if (node.op != "linear" || node.name.ends_with("down")) continue;
    const bool is_head = buffers.at(node.bound("out")).shape[0].dim == names::texts;
    BOOST_TEST(is_quantized(buffers.at(node.bound("weight")).dtype) == !is_head, node.name);
  }
}

BOOST_AUTO_TEST_CASE(a_graph_with_other_inputs_or_outputs_is_refused) {
  const Graph graph = TinyEncoder("bert").model.graph;
  const auto edited = [&](const char* name, const auto& edit) {
    return [=] {
      Graph copy = graph;
      edit(*std::ranges::find(copy.buffers, name, &Buffer::name));
      result_of(copy);
    };
  };
  const auto by_text = [](Buffer& buffer) { buffer.shape[0] = {names::texts}; };
  const auto by_token = [](Buffer& buffer) { buffer.shape[0] = {names::tokens}; };
  BOOST_TEST(fails_with("input 'positions' must be", edited(names::positions, by_text)));
  BOOST_TEST(fails_with("input 'spans' must be", edited(names::spans, by_token)));
  BOOST_TEST(fails_with("output 'embeddings' must be", edited(names::embeddings, by_token)));
  BOOST_TEST(
      fails_with("input 'mask'", edited(names::token_types, [](Buffer& buffer) { buffer.name = "mask"; })));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
