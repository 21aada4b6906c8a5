#include <deque>
#include <set>

#include <fmt/format.h>

#include "formats/safetensors.hpp"
#include "helpers/tensors.hpp"
#include "http/reply.hpp"
#include "running_server.hpp"

namespace ck::test {
namespace {

std::string greedy(const std::string& prompt, int count, std::string_view more = "") {
  return completion(
      fmt::format(R"("prompt": {}, "max_tokens": {}, "temperature": 0{})", prompt, count, more));
}

/// Any change of a logit shows in these.
std::string scored(const std::string& prompt, int count, std::string_view more = "") {
  return greedy(prompt, count, fmt::format(R"(, "logprobs": 1{})", more));
}

std::string choices_in(const Answer& answer) {
  if (answer.status != 200) fail("status {}: {}", answer.status, answer.body);
  return answer.json().at("choices").dump();
}

int64_t cached_in(const Answer& answer) {
  return answer.json().at("usage").at("prompt_tokens_details").at("cached_tokens").integer();
}

std::vector<std::string> choices_together(const RunningServer& server,
                                          const std::vector<std::string>& requests) {
  std::deque<Client> clients;
  for (const std::string& request : requests) clients.emplace_back(server.port).send(request);
  std::vector<std::string> all;
  all.reserve(clients.size());
  for (Client& client : clients) all.push_back(choices_in(client.read()));
  return all;
}

std::vector<std::string> choices_alone(const RunningServer& server,
                                       const std::vector<std::string>& requests) {
  std::vector<std::string> all;
  all.reserve(requests.size());
  for (const std::string& request : requests) all.push_back(choices_in(server.ask(request)));
  return all;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(places, TinyChat)

BOOST_AUTO_TEST_CASE(a_client_that_leaves_frees_its_place_streaming_or_not) {
  const RunningServer server(with({"--parallel=1", "--queue=0"}));
  for (const bool streams : {false, true}) {
    const int64_t before = server.metric("generated_tokens_total");
    std::optional<Client> client(server.port);
    client->send(endless(streams));
    BOOST_TEST(eventually([&] { return server.metric("generated_tokens_total") > before; }));
    client->send("\r\n");
    client.reset();
    BOOST_TEST(server.reaches("sequences_cancelled_total", streams ? 2 : 1));
    BOOST_TEST(server.ask(greedy("[1]", 3)).status == 200);
  }
  BOOST_TEST(server.metric(R"(responses_total{route="/v1/completions",status="499"})") == 2);
}

BOOST_AUTO_TEST_CASE(a_client_that_sends_a_large_next_request_is_still_seen_to_leave) {
  const RunningServer server(with({"--parallel=1"}));
  const std::string next = greedy("[1]", 3, std::string(100'000, ' '));
  std::optional<Client> leaving(server.port);
  leaving->send(endless(false));
  BOOST_TEST(server.reaches("sequences_running", 1));
  Client staying(server.port);
  staying.send(greedy("[1]", 3) + next);
  BOOST_TEST(server.reaches("sequences_waiting", 1));
  leaving->send(next);
  leaving.reset();
  Answer answer = staying.read();
  BOOST_TEST((answer.status == 200 && answer.headers["connection"] == "close"));
  BOOST_TEST(server.metric("sequences_cancelled_total") == 1);
}

BOOST_AUTO_TEST_CASE(each_sequence_of_a_request_frees_its_place_as_it_ends) {
  const RunningServer server(with({"--backend=scalar", "--parallel=3", "--queue=0"}));
  const Client client(server.port);
  client.send(greedy(fmt::format("[[1], [2], {}]", token_list(300'000)), 1));
  BOOST_TEST(server.reaches("sequences_finished_total", 2));
  BOOST_TEST(server.ask(greedy("[1]", 1)).status == 200);
}

BOOST_AUTO_TEST_CASE(one_that_waits_for_its_prefix_keeps_its_place_but_holds_up_nobody) {
  const RunningServer server(with({"--backend=scalar", "--parallel=3"}));
  const Client twins(server.port);
  twins.send(greedy(token_list(300'000), 1, R"(, "n": 2)"));
  BOOST_TEST(server.reaches("sequences_waiting", 1));
  BOOST_TEST(server.ask(greedy("[1]", 1)).status == 200);

  std::deque<Client> later;
  for (int i = 0; i < 2; ++i) later.emplace_back(server.port).send(endless(false));
  BOOST_TEST(eventually([&] { return server.metric("generated_tokens_total") > 3; }));
  BOOST_TEST(server.reaches("sequences_waiting", 2));
  BOOST_TEST(server.metric("sequences_running") == 2);
}

BOOST_AUTO_TEST_CASE(a_client_that_leaves_in_prefill_stops_it) {
  constexpr int64_t length = 300'000;
  const RunningServer server(with({"--backend=scalar"}));
  std::optional<Client> client(server.port);
  client->send(greedy(token_list(length), 1));
  BOOST_TEST(eventually([&] { return server.metric("rows_total") > 0; }));
  client.reset();
  BOOST_TEST(server.reaches("sequences_cancelled_total", 1));
  BOOST_TEST(server.metric("rows_total") < length);
  BOOST_TEST(server.metric("sequences_running") + server.metric("generated_tokens_total") == 0);
}

BOOST_AUTO_TEST_CASE(a_client_that_leaves_the_queue_is_never_started) {
  const RunningServer server(with({"--parallel=1"}));
  std::optional<Client> first(server.port);
  first->send(endless(false));
  BOOST_TEST(server.reaches("sequences_running", 1));
  std::optional<Client> queued(server.port);
  queued->send(greedy(token_list(50), 1));
  BOOST_TEST(server.reaches("sequences_waiting", 1));
  queued.reset();
  BOOST_TEST(server.reaches("sequences_waiting", 0));
  first.reset();
  BOOST_TEST(cached_in(server.ask(greedy(token_list(50), 1))) == 0);
  BOOST_TEST(server.metric("sequences_cancelled_total") == 2);
}

BOOST_AUTO_TEST_CASE(a_client_that_stops_reading_is_dropped_alone) {
  const RunningServer server(with({"--parallel=2", "--timeout=1"}));
  const Client honest(server.port);
  honest.send(endless(false));
  const Client stalled(server.port, true);
  stalled.send(endless(true));
  BOOST_TEST(server.reaches("sequences_cancelled_total", 1));
  BOOST_TEST(server.ask(greedy("[1]", 3)).status == 200);
  BOOST_TEST(server.metric("sequences_running") == 1);
}

BOOST_AUTO_TEST_CASE(a_stream_that_is_not_taken_holds_a_bounded_backlog) {
  http::Reply reply([] {}, nullptr);
  const std::string piece(1'000'000, 'x');
  for (int i = 0; i < 40; ++i) {
    reply.write(piece);
    reply.take();
  }
  BOOST_TEST(!reply.is_abandoned());
  for (int i = 0; i < 40; ++i) reply.write(piece);
  BOOST_TEST(reply.is_abandoned());
  BOOST_TEST(reply.take().bytes.size() <= http::Reply::max_backlog_bytes + piece.size());
}

BOOST_AUTO_TEST_CASE(a_full_queue_gets_429_and_a_waiting_stream_gets_heartbeats) {
  const RunningServer server(with({"--parallel=1", "--queue=1", "--heartbeat=0.01"}));
  const std::string text = server.ask(greedy("[1]", 9)).text();
  std::optional<Client> first(server.port);
  first->send(endless(false));
  BOOST_TEST(server.reaches("sequences_running", 1));
  Client waiting(server.port);
  waiting.send(greedy("[1]", 9, R"(, "stream": true)"));
  Answer answer = waiting.read_head();
  for (int i = 0; i < 3; ++i) answer.body += waiting.read_chunk();
  BOOST_TEST(answer.body.starts_with("data: {"));

  Answer refusal = server.ask(greedy("[1]", 9));
  BOOST_TEST((refusal.status == 429 && refusal.headers["retry-after"] == "1"));
  first.reset();
  for (std::string chunk; !(chunk = waiting.read_chunk()).empty();) answer.body += chunk;
  BOOST_TEST(answer.text() == text);
  BOOST_TEST(server.ask(greedy("[1]", 2, R"(, "n": 5)")).json().at("choices").items().size() == 5);
}

BOOST_AUTO_TEST_CASE(a_prompt_that_is_too_long_gets_400_before_any_200_and_is_never_cut) {
  const RunningServer server(with({"--context=64"}));
  for (const char* more : {"", R"(, "stream": true)"}) {
    for (const std::string& prompt : {token_list(65), fmt::format("[[1], {}]", token_list(65))}) {
      const Answer answer = server.ask(greedy(prompt, 1, more));
      BOOST_TEST(answer.status == 400);
      BOOST_TEST(answer.json().at("error").at("code").string() == "context_length_exceeded");
    }
  }
  BOOST_TEST(server.metric("rows_total") == 0);
  BOOST_TEST(server.ask(greedy(token_list(63), 1)).json().at("usage").at("prompt_tokens").integer() == 63);
}

BOOST_AUTO_TEST_CASE(answers_in_a_batch_from_the_cache_or_with_drafts_equal_those_alone) {
  std::vector<std::string> requests;
  requests.reserve(12);
  for (int i = 0; i < 12; ++i) requests.push_back(scored(token_list(20 + 25 * i, i % 3), 30 - i));
  const std::vector<std::string> alone =
      choices_alone(RunningServer(with({"--speculate=off", "--parallel=1"})), requests);
  const RunningServer server(with({"--parallel=8"}));
  for (int round = 0; round < 2; ++round) BOOST_TEST(choices_together(server, requests) == alone);
  BOOST_TEST(server.metric("cached_tokens_total") > 0);
  const RunningServer drafting(with({"--draft", folder.path(), "--context=512"}));
  BOOST_TEST(choices_alone(drafting, requests) == alone);
  BOOST_TEST(drafting.metric("accepted_tokens_total") > 0);
}

BOOST_AUTO_TEST_CASE(requests_that_together_outgrow_the_cache_take_turns_and_none_fails) {
  std::vector<std::string> prompts;
  prompts.reserve(4);
  for (int i = 0; i < 4; ++i) prompts.push_back(token_list(100, i));
  const std::string request = scored(fmt::format("[{}]", fmt::join(prompts, ",")), 60);
  const RunningServer server(with({"--context=256", "--cache-tokens=512"}));
  BOOST_TEST(choices_in(server.ask(request)) ==
             choices_in(RunningServer(with({"--parallel=1"})).ask(request)));
  BOOST_TEST(server.metric("sequences_set_aside_total") > 0);
}

BOOST_AUTO_TEST_CASE(adapters_have_their_own_answers_and_caches_whatever_the_names_and_salts) {
  for (const auto& [place, adapter] : {std::pair{"a", "all_linear"}, {"b", "saved_embedding"}}) {
    fs::create_directories(folder.path() / place / "tuned");
    fs::copy(fixture("adapters") / adapter, folder.path() / place / "tuned");
  }
  const std::string base = fixture("models/llama");
  const std::string first = folder.path() / "a/tuned";
  const std::string second = folder.path() / "b/tuned";
  BOOST_TEST(exits_with(2, "two models are called tuned",
                        {"ckserve", base, "--adapter", first, "--adapter", second}));

  const RunningServer server({base, "--adapter", first, "--adapter", "other=" + second});
  const auto ask = [&](std::string_view model, std::string_view more = "") {
    return server.ask(scored(token_list(40), 5, fmt::format(R"(, "model": "{}"{})", model, more)));
  };
  std::set<std::string> distinct;
  for (const auto& [name, adapter] :
       {std::pair<std::string, std::string>{"tuned", first}, {"other", second}, {"llama", ""}}) {
    const Answer answer = ask(name);
    BOOST_TEST(cached_in(answer) == 0, name);
    BOOST_TEST(cached_in(ask(name)) == 39, name);
    distinct.insert(choices_in(answer));
    Words ckrun{"ckrun", base, "--logprobs", "-n", "5", "--tokens", token_list(40).substr(1)};
    ckrun.back().pop_back();
    if (!adapter.empty()) ckrun.push_back("--adapter=" + adapter);
    const Json last =
        answer.json().at("choices").items()[0].at("logprobs").at("token_logprobs").items().back();
    BOOST_TEST(static_cast<float>(last.number()) ==
                   static_cast<float>(call_for_json(ckrun).at("logprobs").items().back().number()),
               name);
  }
  BOOST_TEST(distinct.size() == 3);
  const std::string_view salt = R"(, "cache_salt": "tuned")";
  BOOST_TEST(cached_in(ask("llama", salt)) == 0);
  BOOST_TEST(cached_in(ask("llama", salt)) == 39);
  BOOST_TEST(cached_in(ask("tuned", salt)) == 0);
}

BOOST_AUTO_TEST_CASE(a_busy_model_does_not_starve_another_and_names_stay_text_in_metrics) {
  const RunningServer server(with({R"(a "b\=)" + folder.path().string(), "--parallel=1", "--queue=0"}));
  const Client busy(server.port);
  busy.send(completion(R"("model": "tiny", "prompt": "on", "max_tokens": 900000)"));
  BOOST_TEST(server.reaches("sequences_running", 1));
  BOOST_TEST(server.ask(greedy(token_list(300), 20, R"(, "model": "a \"b\\")")).status == 200);
  BOOST_TEST(server.metric(R"(generated_tokens_total{model="a \"b\\"})") == 20);
  BOOST_TEST(server.metric(R"(first_token_seconds_bucket{model="a \"b\\",le="+Inf"})") == 1);
  BOOST_TEST(server.metric(R"(sequences_running{model="tiny"})") == 1);
}

BOOST_AUTO_TEST_CASE(encoders_beside_a_busy_chat_give_the_vectors_of_sentence_transformers) {
  const fs::path bert = fixture("encoders/bert");
  const RunningServer server({bert, fixture("encoders/bert_reranker"),
                              "tiny=" + fixture("models/llama").string(), "--kv-dtype=fp32", "--dtype=fp32"});
  Client chat(server.port);
  chat.send(greedy("[1]", 120, R"(, "n": 32)"));
  std::deque<Client> clients;
  for (const Json& input : Json::load(bert / "expected.json").at("inputs").items()) {
    if (input.members().size() > 1) break;  // The last ones have prompts.
    clients.emplace_back(server.port)
        .send(post("/v1/embeddings", fmt::format(R"({{"input": [{}]}})", input.at("input").dump())));
  }
  std::vector<float> vectors;
  for (Client& client : clients) {
    for (const Json& number : client.read().json().at("data").items().at(0).at("embedding").items())
      vectors.push_back(static_cast<float>(number.number()));
  }
  const ByName<Tensor> expected = read_tensors(bert / "expected.safetensors");
  BOOST_TEST(relative_rms(vectors, values_of<float>(expected.at("results")).first(vectors.size())) < 1e-4);
  BOOST_TEST(server.metric(R"(sequences_finished_total{model="bert"})") == 5);
  BOOST_TEST(server.ask(post("/v1/rerank", R"({"query": "a", "documents": ["b", "c"]})")).status == 200);
  BOOST_TEST(chat.read().status == 200);
}

BOOST_AUTO_TEST_CASE(the_context_is_the_window_as_far_as_memory_allows) {
  BOOST_TEST(contains(RunningServer(with({})).log(), "tiny: a context of 1000000 tokens"));
  // A position takes 32 kB of cache, and so the window 35 TB.
  folder.write("config.json",
               R"({"model_type": "llama", "hidden_size": 8, "num_attention_heads": 1, "head_dim": 256,
      "intermediate_size": 8, "num_hidden_layers": 16, "vocab_size": 482, "max_position_embeddings": 1073741824})");
  const RunningServer server(with({}));
  BOOST_TEST(!contains(server.log(), "a context of 1073741824 tokens"));
  BOOST_TEST(server.ask(greedy("[1]", 2)).status == 200);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
