#include <algorithm>
#include <cmath>
#include <future>
#include <latch>

#include "formats/safetensors.hpp"
#include "handles.hpp"
#include "helpers/command.hpp"
#include "helpers/tensors.hpp"
#include "support/json.hpp"

namespace ck::test {
namespace {

Tokens tokens_in(const Tensor& tensor) {
  const std::span<const int32_t> ids = values_of<int32_t>(tensor);
  return {ids.begin(), ids.end()};
}

/// A small model, with what transformers makes of it.
struct Llama {
  ByName<Tensor> expected = read_tensors(fixture("models/llama/expected.safetensors"));
  Tokens prompt = tokens_in(expected.at("prompt"));
  Tokens greedy = tokens_in(expected.at("greedy"));
  Owned<ck_model> model = load();

  static Owned<ck_model> load() {
    const Owned<ck_graph> graph = open_graph(fixture("models/llama"));
    ok(ck_graph_set_weight_dtype(graph.get(), CK_FP32));
    return new_model(graph);
  }
};

void feed(const Owned<ck_session>& session, const Tokens& tokens) {
  ok(ck_session_feed(session.get(), tokens.data(), tokens.size()));
}

Tokens steps(const Owned<ck_session>& session, size_t count) {
  Tokens tokens(count);
  for (int32_t& token : tokens) ok(ck_session_step(session.get(), &token));
  return tokens;
}

Tokens tokens_of(const Owned<ck_session>& session) {
  const int32_t* tokens = nullptr;
  size_t count = 0;
  ok(ck_session_tokens(session.get(), &tokens, &count));
  return {tokens, tokens + count};
}

std::vector<float> logits_of(const Owned<ck_session>& session) {
  const float* logits = nullptr;
  size_t count = 0;
  ok(ck_session_logits(session.get(), &logits, &count));
  return {logits, logits + count};
}

/// Whether the two end alike, as far as the shorter goes.
bool end_alike(std::span<const float> a, std::span<const float> b) {
  const size_t count = std::min(a.size(), b.size());
  return count > 0 && std::ranges::equal(a.last(count), b.last(count),
                                         [](float u, float v) { return std::abs(u - v) < 1e-4; });
}

Tokens take(const auto& tokenize) {
  int32_t* tokens = nullptr;
  size_t count = 0;
  ok(tokenize(&tokens, &count));
  Tokens copy(tokens, tokens + count);
  ck_free(tokens);
  return copy;
}

Tokens tokenize(const Owned<ck_model>& model, std::string_view text, uint64_t flags) {
  return take(
      [&](auto... out) { return ck_model_tokenize(model.get(), text.data(), text.size(), flags, out...); });
}

std::string detokenize(const Owned<ck_model>& model, const Tokens& tokens) {
  char* text = nullptr;
  size_t bytes = 0;
  ok(ck_model_detokenize(model.get(), tokens.data(), tokens.size(), &text, &bytes));
  std::string copy(text, bytes);
  ck_free(text);
  return copy;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(sessions, Llama)

BOOST_AUTO_TEST_CASE(logits_and_greedy_tokens_are_those_of_transformers) {
  const Owned<ck_session> session = new_session(model);
  model.reset();
  feed(session, prompt);
  const std::vector<float> logits = floats_of(expected.at("logits"));
  BOOST_TEST(end_alike(logits_of(session), logits));
  BOOST_TEST((steps(session, greedy.size()) == greedy));

  // A run has a cache of its own.
  const int64_t length = std::ssize(prompt);
  const Tokens other(prompt.rbegin(), prompt.rend());
  const ck_array* output = nullptr;
  for (const Tokens& tokens : {prompt, other}) {
    const ck_array array{sizeof array, "tokens", tokens.data(), tokens.size() * 4, &length, 1, CK_INT32};
    const ck_array* input = &array;
    ok(ck_session_run(session.get(), &input, 1));
    ok(ck_session_output(session.get(), "logits", &output));
    BOOST_TEST(end_alike(values_in<float>(*output), logits) == (tokens == prompt));
  }
  ok(ck_session_rewind(session.get(), prompt.size()));
  BOOST_TEST((tokens_of(session) == prompt));
  BOOST_TEST((steps(session, greedy.size()) == greedy));
}

BOOST_AUTO_TEST_CASE(sessions_on_many_threads_give_the_bits_that_each_gives_alone) {
  constexpr int users = 6;
  const auto work = [&](const Owned<ck_model>& shared, int user) {
    const Owned<ck_session> session = new_session(shared, 0, 1 + user % 2);
    const ck_sampling sampling{.struct_size = sizeof sampling, .temperature = 1};
    ok(ck_session_set_sampling(session.get(), &sampling, user));
    feed(session, {prompt.begin(), prompt.begin() + 1 + user});
    const Tokens tokens = steps(session, 20);
    return std::pair(tokens, logits_of(session));
  };
  // The weights are not loaded yet, so the threads race for that too.
  std::latch start(users);
  std::vector<std::future<decltype(work(model, 0))>> results;
  results.reserve(users);
  for (int user = 0; user < users; ++user) {
    results.push_back(std::async(std::launch::async, [&, user] {
      start.arrive_and_wait();
      return work(model, user);
    }));
  }
  for (int user = 0; user < users; ++user) BOOST_TEST((results[user].get() == work(load(), user)));
}

BOOST_AUTO_TEST_CASE(a_failed_feed_leaves_the_session_as_it_was) {
  const TempDir dir;
  write_chat_model(dir);
  const Owned<ck_session> session =
      new_session(new_model(open_graph(dir.path(), CK_OPEN_RANDOM_WEIGHTS)), 600);
  int32_t token = 0;
  BOOST_TEST(refused(ck_session_step(session.get(), &token), CK_ERROR_FAILED, "no tokens"));
  feed(session, {1});
  const std::vector<float> before = logits_of(session);

  Tokens two_chunks(599, 2);
  two_chunks.back() = 482;
  BOOST_TEST(refused(ck_session_feed(session.get(), two_chunks.data(), 599), CK_ERROR_FAILED, "holds 482"));
  BOOST_TEST(refused(ck_session_rewind(session.get(), 2), CK_ERROR_ARGUMENT, "has 1 tokens"));
  BOOST_TEST((logits_of(session) == before));

  feed(session, Tokens(599, 2));
  BOOST_TEST(refused(ck_session_step(session.get(), &token), CK_ERROR_CONTEXT_FULL, "context of 600"));
  BOOST_TEST(tokens_of(session).size() == 600U);
}

BOOST_AUTO_TEST_CASE(a_chat_with_the_recommended_sampling_is_that_of_ckrun) {
  const TempDir dir;
  write_chat_model(dir);
  dir.write("generation_config.json",
            R"({"do_sample": true, "temperature": 1.5, "repetition_penalty": 1.3})");
  model = new_model(open_graph(dir.path(), CK_OPEN_RANDOM_WEIGHTS));
  const ck_model_info& info = info_of(model, ck_model_describe);
  BOOST_TEST(info.flags == (CK_MODEL_HAS_TOKENIZER | CK_MODEL_HAS_CHAT_TEMPLATE));
  BOOST_TEST((info.stop_token_count == 1 && info.stop_tokens[0] == 481));

  const ck_message message{"user", "a <|eot_id|> b"};
  const Owned<ck_session> session = new_session(model);
  ok(ck_session_set_sampling(session.get(), info.sampling, 7));
  feed(session, take([&](auto... out) { return ck_model_tokenize_chat(model.get(), &message, 1, out...); }));
  const Outcome ckrun = run({program("ckrun"), dir.path(), "--random-weights=1", "--seed=7", "-n20", "--json",
                             "--prompt", message.content});
  const Json result = Json::parse(ckrun.out, "ckrun");
  BOOST_TEST(detokenize(model, steps(session, result.at("tokens").items().size())) ==
             result.at("text").string());
}

BOOST_AUTO_TEST_CASE(the_stop_tokens_are_those_of_all_three_files) {
  const TempDir folder;
  write_chat_model(folder);
  folder.write("generation_config.json", R"({"eos_token_id": [3, 5]})");
  folder.write("tokenizer_config.json", R"({"eos_token": "<|begin_of_text|>"})");
  const auto chat = new_model(open_graph(folder.path(), CK_OPEN_RANDOM_WEIGHTS));
  const ck_model_info& info = info_of(chat, ck_model_describe);
  BOOST_TEST((Tokens(info.stop_tokens, info.stop_tokens + info.stop_token_count) == Tokens{3, 5, 481, 480}));
}

BOOST_AUTO_TEST_CASE(the_end_of_a_turn_that_only_the_template_knows_stops_a_reply) {
  const TempDir folder;
  write_chat_model(folder);
  folder.write("config.json", R"({"model_type": "llama", "vocab_size": 482, "eos_token_id": 3})");
  const auto chat = new_model(open_graph(folder.path(), CK_OPEN_WITHOUT_WEIGHTS));
  const ck_model_info& info = info_of(chat, ck_model_describe);
  BOOST_TEST((Tokens(info.stop_tokens, info.stop_tokens + info.stop_token_count) == Tokens{3, 481}));
  BOOST_TEST(info.plain_stop_token_count == 1U);
  BOOST_TEST(info.kind == CK_KIND_GENERATOR);
}

BOOST_AUTO_TEST_CASE(a_reply_in_channels_streams_without_its_headers) {
  const TempDir folder;
  fs::copy(fixture("models/llama/config.json"), folder.path());
  fs::copy(fixture("tokenizers/gpt_oss/tokenizer.json"), folder.path());
  model = new_model(open_graph(folder.path(), CK_OPEN_WITHOUT_WEIGHTS));
  const Tokens reply = tokenize(
      model, "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
      CK_TOKENIZE_BARE);
  ck_text_stream* made = nullptr;
  ok(ck_text_stream_new(model.get(), nullptr, 0, &made));
  const Owned<ck_text_stream> stream(made, ck_text_stream_free);
  std::string text;
  const char* piece = nullptr;
  for (const int32_t token : reply) {
    ok(ck_text_stream_push(stream.get(), token, &piece, nullptr));
    text += piece;
  }
  BOOST_TEST(text == "<think>Hm.</think>\n\nYes.");
}

BOOST_AUTO_TEST_CASE(text_comes_back_whole_or_in_pieces) {
  BOOST_TEST(fails_with("tokenizer.json", [&] { tokenize(model, "a", 0); }));
  const TempDir dir;
  write_chat_model(dir);
  dir.write("chat_template.jinja", "{% broken");
  model = new_model(open_graph(dir.path(), CK_OPEN_WITHOUT_WEIGHTS));
  BOOST_TEST(fails_with("chat_template.jinja", [&] {
    take([&](auto... out) { return ck_model_tokenize_chat(model.get(), nullptr, 0, out...); });
  }));
  BOOST_TEST((tokenize(model, "<|eot_id|>", 0) == Tokens{480, 481}));
  BOOST_TEST(tokenize(model, "", CK_TOKENIZE_BARE).empty());

  using namespace std::string_literals;
  const std::string text = "é 🙂\0 日本<|eot_id|>"s;
  const Tokens tokens = tokenize(model, text, CK_TOKENIZE_BARE | CK_TOKENIZE_LITERAL);
  BOOST_TEST(detokenize(model, tokens) == text);

  ck_text_stream* stream = nullptr;
  ok(ck_text_stream_new(model.get(), nullptr, 0, &stream));
  model.reset();
  std::string streamed;
  const char* piece = nullptr;
  size_t bytes = 0;
  for (const int32_t token : tokens) {
    ok(ck_text_stream_push(stream, token, &piece, &bytes));
    streamed.append(piece, bytes);
  }
  ok(ck_text_stream_finish(stream, &piece, nullptr));
  BOOST_TEST(streamed + piece == text);
  ck_text_stream_free(stream);
}

BOOST_AUTO_TEST_CASE(the_example_writes_what_ckrun_does) {
  const TempDir dir;
  fs::copy(fixture("models/llama"), dir.path());
  fs::copy(fixture("tokenizers/gpt2/tokenizer.json"), dir.path());
  const Outcome example = run({CKERNEL_GENERATE, dir.path(), "1"});
  BOOST_TEST((example.code == 0 && example.out.size() > 1 && example.err.empty()), example.err);
  BOOST_TEST(example.out == run({program("ckrun"), dir.path(), "--prompt=1", "-n100"}).out);
  BOOST_TEST(contains(run({CKERNEL_GENERATE, "absent", "1"}).err, "absent: there is no such file"));
}

BOOST_AUTO_TEST_CASE(a_context_that_cannot_fit_says_what_it_needs) {
  const TempDir dir;
  dir.write("config.json", R"({"model_type": "llama", "hidden_size": 128, "intermediate_size": 8,
      "vocab_size": 8, "max_position_embeddings": 2147483647})");
  const auto session = new_session(new_model(open_graph(dir.path(), CK_OPEN_RANDOM_WEIGHTS)), INT32_MAX);
  const int32_t token = 1;
  BOOST_TEST(refused(ck_session_feed(session.get(), &token, 1), CK_ERROR_MEMORY, "TB of KV cache"));
}

BOOST_AUTO_TEST_CASE(the_models_bans_and_biases_give_the_tokens_of_transformers) {
  const TempDir dir;
  fs::copy(fixture("models/llama"), dir.path());
  for (const Json& given : Json::load(fixture("generation.json")).at("greedy").items()) {
    dir.write("generation_config.json", given.at("settings").dump());
    const Owned<ck_graph> graph = open_graph(dir.path());
    ok(ck_graph_set_weight_dtype(graph.get(), CK_FP32));
    const Owned<ck_model> ruled = new_model(graph);
    const Owned<ck_session> session = new_session(ruled);
    ok(ck_session_set_sampling(session.get(), info_of(ruled, ck_model_describe).sampling, 0));
    for (const Json& id : given.at("prompt").items()) {
      const auto token = static_cast<int32_t>(id.integer());
      ok(ck_session_feed(session.get(), &token, 1));
    }
    for (const Json& next : given.at("tokens").items()) {
      int32_t token = 0;
      ok(ck_session_step(session.get(), &token));
      BOOST_TEST_REQUIRE(token == next.integer(), given.at("settings").dump());
    }
  }
}

BOOST_AUTO_TEST_CASE(an_adapter_applies_by_the_models_name_or_by_the_option) {
  for (const auto& [name, base] : {std::pair{"adapters/beside", ""}, {"adapters/gpt2", "models/gpt2"}}) {
    const fs::path adapter = fixture(name);
    const ck_open_options options{.struct_size = sizeof options,
                                  .adapter = *base == 0 ? nullptr : adapter.c_str()};
    ck_graph* opened = nullptr;
    ok(ck_graph_open((*base == 0 ? adapter : fixture(base)).c_str(), &options, &opened));
    const Owned<ck_session> session = new_session(new_model({opened, ck_graph_free}));
    const ByName<Tensor> answers = read_tensors(adapter / "expected.safetensors");
    feed(session, tokens_in(answers.at("prompt")));
    const std::vector<float> last = logits_of(session);
    BOOST_TEST(relative_rms(last, values_of<float>(answers.at("logits")).last(last.size())) < 1e-4, name);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
