#include <algorithm>
#include <thread>

#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"
#include "models/models.hpp"

namespace ck::test {
namespace {

std::vector<int32_t> counting(size_t count, int32_t first = 0) {
  std::vector<int32_t> tokens(count);
  for (int32_t& token : tokens) token = first++ % 50;
  return tokens;
}

// Large enough that every op is cut into several tasks, and that attention passes a block of keys.
Model wide_model(DType dtype) {
  const TempDir dir;
  return open_model(dir.write("config.json", R"({"model_type": "qwen3", "hidden_size": 139, "head_dim": 22,
      "num_attention_heads": 6, "num_key_value_heads": 2, "intermediate_size": 301, "num_hidden_layers": 1,
      "vocab_size": 403, "max_position_embeddings": 200})"),
                    {.random_weights = 1, .dtype = dtype});
}

std::vector<float> prefill_and_decode(Engine& engine, int threads) {
  Sequence sequence(engine, {threads});
  std::vector<float> logits = all_logits(sequence, counting(131));
  for (const int32_t token : counting(3))
    std::ranges::copy(sequence.step({&token, 1}), std::back_inserter(logits));
  return logits;
}

std::unique_ptr<Engine> llama() { return engine_for(open_model(fixture("models/llama")), "auto"); }

}  // namespace

BOOST_AUTO_TEST_SUITE(sequences)

BOOST_AUTO_TEST_CASE(the_bits_do_not_depend_on_the_thread_count) {
  for (const std::string& backend : usable_backends()) {
    for (const DType dtype : {DType::fp32, DType::bf16}) {
      const auto engine = engine_for(wide_model(dtype), backend);
      const std::vector<float> alone = prefill_and_decode(*engine, 1);
      BOOST_TEST((prefill_and_decode(*engine, 2) == alone), backend << " " << name_of(dtype));
      BOOST_TEST((prefill_and_decode(*engine, 5) == alone), backend << " " << name_of(dtype));
    }
  }
}

BOOST_AUTO_TEST_CASE(sequences_on_two_threads_share_one_engine) {
  for (const std::string& backend : usable_backends()) {
    const auto engine = engine_for(wide_model(DType::bf16), backend);
    std::vector<float> theirs;
    std::thread other([&] { theirs = prefill_and_decode(*engine, 2); });
    const std::vector<float> ours = prefill_and_decode(*engine, 2);
    other.join();
    BOOST_TEST((ours == theirs), backend);
  }
}

BOOST_AUTO_TEST_CASE(a_rewind_leaves_no_trace) {
  const auto engine = llama();
  Sequence fresh(*engine, {});
  Sequence reused(*engine, {});
  fresh.feed(counting(9));
  reused.feed(counting(9));
  reused.feed(counting(30, 17));
  reused.rewind(9);
  BOOST_TEST((all_logits(reused, counting(7)) == all_logits(fresh, counting(7))));
}

BOOST_AUTO_TEST_CASE(a_tied_head_is_in_memory_once) {
  for (const std::string& backend : usable_backends()) {
    const auto engine = engine_for(open_model(fixture("models/llama")), backend);
    const auto is_table = [](const Resident& resident) {
      return resident.operand.buffer == "embedding.weight";
    };
    BOOST_TEST(std::ranges::count_if(engine->plan({}).residents, is_table) == 1, backend);
  }
}

BOOST_AUTO_TEST_CASE(a_refused_step_changes_nothing) {
  const auto engine = llama();
  Sequence sequence(*engine, {.context = 10});
  sequence.feed(counting(8));
  BOOST_TEST(fails_with("11 tokens do not fit the context of 10", [&] { sequence.feed(counting(3)); }));
  BOOST_TEST(fails_with("input 'tokens' holds 9999", [&] { sequence.feed(std::vector{1, 9999}); }));
  BOOST_TEST(fails_with("input 'tokens' holds -1", [&] { sequence.feed(std::vector{-1}); }));
  BOOST_TEST(sequence.history().size() == 8);
  BOOST_TEST(fails_with("more than the model's window", [&] { Sequence(*engine, {.context = 1'000'000}); }));
}

BOOST_AUTO_TEST_CASE(a_model_that_cannot_fit_says_what_it_needs) {
  Model model = wide_model(DType::fp32);
  model.graph.config["intermediate_size"] = model.graph.dimensions["intermediate"] = int64_t{2'000'000'000};
  const auto engine = engine_for(std::move(model), "scalar");
  BOOST_TEST(fails_with("the model needs 3.3 TB", [&] { Sequence(*engine, {}).load_weights(); }));
}

BOOST_AUTO_TEST_CASE(logits_whose_width_changes_with_the_step_are_refused) {
  Graph graph{.dimensions = {{"tokens", 9}, {"context", 9}, {"width", 4}}};
  add_buffer(graph, "tokens", Role::input, {"tokens"});
  add_buffer(graph, "table", Role::weight, {"width", "width"});
  add_buffer(graph, "x", Role::activation);
  add_buffer(graph, "logits", Role::output, {"tokens", "tokens"});
  buffer_named(graph, "tokens").dtype = DType::int32;
  add_node(graph, "embedding", {{"table", "table"}, {"ids", "tokens"}, {"out", "x"}});
  add_node(graph, "linear", {{"input", "x"}, {"weight", "x"}, {"out", "logits"}});
  BOOST_TEST(fails_with("the width of 'logits' depends on 'tokens'",
                        [&] { Sequence(*engine_for({graph}, "scalar"), {}); }));
}

BOOST_AUTO_TEST_CASE(any_graph_runs_on_named_tensors) {
  Graph graph{.dimensions = {{"tokens", 1}, {"width", 2}}};
  add_buffer(graph, "x", Role::input);
  add_buffer(graph, "y", Role::output);
  add_node(graph, "mul", {{"a", "x"}, {"b", "x"}, {"out", "y"}});
  const auto engine = engine_for({graph}, "auto");
  Session session(*engine, 0);
  Tensor input = tensor_of({1, 2, 3, -4, 5, 6}, {3, 2});
  const Tensor y = session.evaluate({{"x", input}}).at("y");
  BOOST_TEST(values_of<float>(y) == (std::vector<float>{1, 4, 9, 16, 25, 36}),
             boost::test_tools::per_element());
  BOOST_TEST(fails_with("the graph has no input 'y'", [&] { session.evaluate({{"y", input}}); }));
  BOOST_TEST(fails_with("input 'x': it is missing", [&] { session.evaluate({}); }));
  input.shape = {2, 3};
  BOOST_TEST(
      fails_with("its shape is [2, 3], but the graph has [2, 2]", [&] { session.evaluate({{"x", input}}); }));
  BOOST_TEST(fails_with("not a text model", [&] { Sequence(*engine, {}); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
