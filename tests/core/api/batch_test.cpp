#include <map>

#include <fmt/format.h>

#include "formats/safetensors.hpp"
#include "handles.hpp"
#include "helpers/tensors.hpp"
#include "support/json.hpp"

namespace ck::test {
namespace {

/// A batch, and what its updates add up to.
class Batching {
 public:
  struct Heard {
    Tokens tokens;
    std::string text;
    std::string content;
    std::vector<std::string> names;
    std::vector<std::string> arguments;
    std::optional<Json> result;
    int64_t status = CK_OK;
  };

  explicit Batching(const Owned<ck_model>& model, ck_batch_options options = {}) {
    options.struct_size = sizeof options;
    options.threads = 1;
    ck_batch* made = nullptr;
    ok(ck_batch_new(model.get(), &options, &made));
    batch.reset(made);
  }

  ck_status try_submit(std::string_view json) {
    return ck_batch_submit(batch.get(), json.data(), json.size(), &last_);
  }
  uint64_t submit(std::string_view json) {
    ok(try_submit(json));
    return last_;
  }

  size_t poll() {
    const ck_update* const* updates = nullptr;
    size_t count = 0;
    size_t open = 0;
    ok(ck_batch_poll(batch.get(), &updates, &count, &open));
    for (const ck_update* update : std::span(updates, count)) {
      Heard& so_far = heard[update->request];
      BOOST_TEST(!so_far.result);
      so_far.tokens.insert(so_far.tokens.end(), update->tokens, update->tokens + update->token_count);
      so_far.text.append(update->text, update->text_bytes);
      so_far.content.append(update->content, update->content_bytes);
      for (const ck_tool_call_update* call : std::span(update->calls, update->call_count)) {
        if (call->index == so_far.names.size()) so_far.names.emplace_back(call->name);
        so_far.arguments.resize(so_far.names.size());
        so_far.arguments.at(call->index) += call->arguments;
      }
      so_far.status = update->status;
      if (update->result != nullptr) so_far.result = Json::parse(update->result, "result");
    }
    return open;
  }
  void drain() {
    while (poll() > 0) {
    }
  }

  Owned<ck_batch> batch{nullptr, ck_batch_free};
  std::map<uint64_t, Heard> heard;

 private:
  uint64_t last_ = 0;
};

struct BatchedChats {
  BatchedChats() {
    write_chat_model(folder);
    model = new_model(open_graph(folder.path(), CK_OPEN_RANDOM_WEIGHTS), new_registry("scalar").get());
  }
  static std::string chat(int seed) {
    return fmt::format(R"({{"messages": [{{"role": "user", "content": "Say {0}"}}], "seed": {0},
        "temperature": 1, "max_tokens": 30, "ignore_eos": true}})",
                       seed);
  }

  TempDir folder;
  Owned<ck_model> model{nullptr, ck_model_free};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(batches, BatchedChats)

BOOST_AUTO_TEST_CASE(a_request_gets_the_tokens_of_transformers_after_the_models_are_freed) {
  const ByName<Tensor> expected = read_tensors(fixture("models/llama/expected.safetensors"));
  const std::span<const int32_t> greedy = values_of<int32_t>(expected.at("greedy"));
  Owned<ck_graph> graph = open_graph(fixture("models/llama"));
  ok(ck_graph_set_weight_dtype(graph.get(), CK_FP32));
  Batching run(new_model(graph), {.draft = new_model(graph).get()});
  graph.reset();
  run.submit(fmt::format(R"({{"tokens": [{}], "max_tokens": {}, "ignore_eos": true}})",
                         fmt::join(values_of<int32_t>(expected.at("prompt")), ","), greedy.size()));
  run.drain();
  BOOST_TEST(run.heard[1].tokens == Tokens(greedy.begin(), greedy.end()));
  BOOST_TEST(run.heard[1].result->at("accepted_tokens").integer() > 0);
}

BOOST_AUTO_TEST_CASE(requests_that_arrive_and_are_cancelled_leave_the_others_as_they_are_alone) {
  Batching together(model, {.parallel = 3});
  for (int seed = 1; seed <= 6; ++seed) {
    together.submit(chat(seed));
    together.poll();
  }
  ok(ck_batch_cancel(together.batch.get(), 1));
  ok(ck_batch_cancel(together.batch.get(), 6));
  together.drain();
  ok(ck_batch_cancel(together.batch.get(), 2));
  BOOST_TEST(together.poll() == 0U);

  for (int seed = 1; seed <= 6; ++seed) {
    Batching alone(model, {.parallel = 1, .flags = CK_BATCH_NO_NGRAMS});
    alone.submit(chat(seed));
    alone.drain();
    const Batching::Heard& heard = together.heard[seed];
    const bool cancelled = seed == 1 || seed == 6;
    Tokens expected = alone.heard[1].tokens;
    if (cancelled) expected.resize(seed == 1 ? 6 : 0);
    BOOST_TEST(heard.tokens == expected);
    BOOST_TEST(heard.text == heard.result->at("text").string());
    BOOST_TEST(heard.result->at("finish_reason").string() == (cancelled ? "interrupted" : "length"));
  }
}

BOOST_AUTO_TEST_CASE(a_request_that_fails_while_it_runs_does_so_alone) {
  folder.write("generation_config.json", R"({"forced_bos_token_id": 9999})");
  Batching run(new_model(open_graph(folder.path(), CK_OPEN_RANDOM_WEIGHTS)));
  run.submit(R"({"tokens": [1]})");
  run.submit(chat(1));
  BOOST_TEST(ck_batch_cancel(run.batch.get(), 3) == CK_ERROR_ARGUMENT);
  run.drain();
  BOOST_TEST(contains(ck_last_error(), "no request 3"));
  BOOST_TEST(run.heard[1].status == CK_ERROR_FAILED);
  BOOST_TEST(contains(run.heard[1].result->at("error").string(), "forced_bos_token_id is 9999"));
  BOOST_TEST(run.heard[2].tokens.size() == 30U);
}

BOOST_AUTO_TEST_CASE(a_forced_call_comes_in_pieces_and_apart_from_the_content) {
  folder.write("chat_template.jinja", R"({{ tools | tojson }}{% for m in messages %}{{ m.content }}
      {%- for c in m.tool_calls or [] %}<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}<|eot_id|>{% endfor %})");
  Batching run(new_model(open_graph(folder.path(), CK_OPEN_RANDOM_WEIGHTS)));
  run.submit(
      R"({"messages": [{"role": "user", "content": "Go"}], "tool_choice": "required", "parallel_tool_calls": false,
      "tools": [{"type": "function", "function": {"name": "turn", "parameters": {"type": "object",
      "properties": {"to": {"const": "left"}}, "required": ["to"], "additionalProperties": false}}}]})");
  run.drain();
  const Batching::Heard& heard = run.heard[1];
  BOOST_TEST_REQUIRE(heard.names == std::vector<std::string>{"turn"});
  BOOST_TEST(Json::parse(heard.arguments[0], "arguments").dump() == R"({"to":"left"})");
  BOOST_TEST(heard.content.empty());
  BOOST_TEST(heard.result->at("finish_reason").string() == "tool_calls");
}

BOOST_AUTO_TEST_CASE(the_default_context_grows_between_requests_and_changes_no_answer) {
  folder.write("config.json", R"({"model_type": "llama", "vocab_size": 482, "max_position_embeddings": 6000,
      "hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8, "num_hidden_layers": 1})");
  model = new_model(open_graph(folder.path(), CK_OPEN_RANDOM_WEIGHTS));
  const auto request = [](size_t size) {
    return fmt::format(R"({{"tokens": [{}], "max_tokens": 9, "ignore_eos": true}})",
                       fmt::join(Tokens(size, 7), ","));
  };
  Batching growing(model);
  Batching ample(model, {.context = 6000});
  for (Batching* run : {&growing, &ample}) {
    for (const size_t size : {3, 4090, 5, 6}) run->submit(request(size));
    ok(ck_batch_cancel(run->batch.get(), 3));
    BOOST_TEST(refused(run->try_submit(request(6001)), CK_ERROR_CONTEXT_FULL, "6001 tokens"));
    run->drain();
  }
  for (const uint64_t number : {1, 2, 3, 4}) {
    BOOST_TEST(growing.heard[number].tokens == ample.heard[number].tokens);
    BOOST_TEST(growing.heard[number].result->at("finish_reason").string() ==
               (number == 3 ? "interrupted" : "length"));
  }
}

BOOST_AUTO_TEST_CASE(the_context_grows_past_the_window_of_a_draft) {
  const auto with_window = [&](int window) {
    folder.write("config.json", fmt::format(R"({{"model_type": "llama", "vocab_size": 482, "hidden_size": 8,
        "max_position_embeddings": {}, "num_attention_heads": 1, "intermediate_size": 8,
        "num_hidden_layers": 1}})",
                                            window));
    return new_model(open_graph(folder.path(), CK_OPEN_RANDOM_WEIGHTS));
  };
  const Owned<ck_model> draft = with_window(100);
  model = with_window(6000);
  Batching run(model, {.draft = draft.get()});
  run.submit(fmt::format(R"({{"tokens": [{}], "max_tokens": 9, "ignore_eos": true}})",
                         fmt::join(Tokens(4100, 7), ",")));
  run.drain();
  BOOST_TEST(run.heard[1].tokens.size() == 9U);
}

BOOST_AUTO_TEST_CASE(bad_requests_and_calls_are_refused) {
  Batching run(model, {.context = 2});
  BOOST_TEST(refused(run.try_submit("{"), CK_ERROR_FAILED, "the request: line 1"));
  BOOST_TEST(refused(run.try_submit(R"({"tokens": [1], "n": 2})"), CK_ERROR_FAILED, "n: this is not"));
  BOOST_TEST(refused(run.try_submit(R"({"tokens": [1, 2, 3]})"), CK_ERROR_CONTEXT_FULL, "3 tokens"));
  BOOST_TEST(refused(ck_batch_cancel(run.batch.get(), 1), CK_ERROR_ARGUMENT, "no request 1"));
  BOOST_TEST(refused(ck_batch_cancel(nullptr, 1), CK_ERROR_ARGUMENT, "'batch' is null"));
  BOOST_TEST(refused(ck_batch_poll(run.batch.get(), nullptr, nullptr, nullptr), CK_ERROR_ARGUMENT, "null"));
  BOOST_TEST(run.poll() == 0U);
  BOOST_TEST(fails_with("'parallel' is -1", [&] { Batching(model, {.parallel = -1}).poll(); }));
  const Owned<ck_model> other = new_model(open_graph(fixture("models/llama")));
  BOOST_TEST(fails_with("vocabulary has 101", [&] { Batching(model, {.draft = other.get()}).poll(); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
