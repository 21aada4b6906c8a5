#include <csignal>
#include <deque>

#include "running_server.hpp"
#include "service/service.hpp"

namespace ck::test {
namespace {

constexpr const char* few_tokens = R"("prompt": "one two", "max_tokens": 9, "temperature": 0)";

std::string head_of_post(std::string_view headers) {
  return fmt::format("POST /v1/completions HTTP/1.1\r\nHost: localhost\r\n{}\r\n\r\n", headers);
}

std::string as_chunk(std::string_view bytes) { return fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes); }

bool has_stopped_listening(const RunningServer& server) {
  return eventually([&] { return fails_with("cannot connect", [&] { const Client client(server.port); }); });
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(connections, TinyChat)

BOOST_AUTO_TEST_CASE(one_connection_takes_requests_of_every_form_in_turn) {
  const RunningServer server(with({}));
  Client client(server.port);
  const std::string text = client.ask(completion(few_tokens)).text();
  BOOST_TEST(!text.empty());
  const std::string streamed = completion(fmt::format(R"({}, "stream": true)", few_tokens));
  client.send(streamed + get("/nothing") + completion(few_tokens));
  BOOST_TEST(client.read().text() == text);
  BOOST_TEST(client.read().status == 404);
  BOOST_TEST(client.read().text() == text);

  client.send("HEAD /health HTTP/1.1\r\nHost: localhost\r\n\r\n");
  BOOST_TEST(client.read_head().headers["content-length"] == "15");
  BOOST_TEST(client.ask(get("/health?probe")).body == R"({"status":"ok"})");
  BOOST_TEST(client.ask(post("/metrics", "")).headers["allow"] == "GET, HEAD");
  BOOST_TEST(client.ask(get("/v1/completions")).status == 405);

  BOOST_TEST(client.ask(head_of_post("Expect: 100-continue\r\nTransfer-Encoding: chunked")).status == 100);
  client.send(as_chunk(R"({"ignore_eos": true, )") + as_chunk(few_tokens) + as_chunk("}") + as_chunk(""));
  BOOST_TEST(client.read().text() == text);

  std::string old = streamed;
  client.send(old.replace(old.find("1.1"), 3, "1.0"));
  Answer answer = client.read_head();
  answer.body = client.read_rest();
  BOOST_TEST(answer.text() == text);
}

BOOST_AUTO_TEST_CASE(what_is_malformed_or_too_large_is_refused_and_the_client_hears_of_it) {
  const RunningServer server(with({"--max-body-mb=1"}));
  const std::string large(12'000'000, ' ');
  BOOST_TEST(contains(server.ask(post("/v1/completions", large)).body, "limit of 1000000 bytes"));
  BOOST_TEST(server.ask(head_of_post("Transfer-Encoding: chunked") + as_chunk(large)).status == 413);
  BOOST_TEST(server.ask(head_of_post("Expect: 100-continue\r\nContent-Length: 1000001")).status == 413);
  BOOST_TEST(server.ask(head_of_post("Content-Length: 18446744073709551615")).status == 413);
  BOOST_TEST(server.ask(post("/v1/completions", large, "Host: evil.example\r\n")).status == 403);
  BOOST_TEST(server.ask(completion(few_tokens + large.substr(0, 999'000))).status == 200);

  BOOST_TEST(server.ask(get("/" + std::string(200'000, 'a'))).status == 431);
  std::string many_fields = "Host: localhost\r\n";
  while (many_fields.size() < 34'000) many_fields += "X-Filler: some text\r\n";
  BOOST_TEST(server.ask(get("/health", many_fields)).status == 431);
  Client in_pieces(server.port);
  const std::string field = fmt::format("X-Filler: {}\r\n", std::string(20'000, 'a'));
  in_pieces.send("GET /health HTTP/1.1\r\n" + field + "Host: localhost\r\n");
  BOOST_TEST(server.ask(get("/health", "Host: localhost\r\n" + field)).status == 200);
  BOOST_TEST(in_pieces.ask(field + "\r\n").status == 431);
  for (const char* framing :
       {"Content-Length: -1", "Content-Length: 1\r\nContent-Length: 2", "Transfer-Encoding: gzip",
        "Content-Length: 1\r\nTransfer-Encoding: chunked", "Transfer-Encoding: chunked\r\n\r\nzz"}) {
    Answer answer = server.ask(head_of_post(framing));
    BOOST_TEST((answer.status == 400 && answer.headers["connection"] == "close"), framing);
  }
  BOOST_TEST(server.ask(head_of_post("Content-Encoding: gzip\r\nContent-Length: 1")).status == 415);
}

BOOST_AUTO_TEST_CASE(a_header_that_never_ends_is_refused_at_the_limit) {
  const RunningServer server(with({"--timeout=3600"}));
  Client client(server.port);
  client.send("GET /health HTTP/1.1\r\nX");
  // Each piece is read alone, and ends just within the next field.
  for (int i = 0; i < 100; ++i) {
    BOOST_REQUIRE(server.ask(get("/health")).status == 200);
    client.send(fmt::format(": {}\r\nX", std::string(400, 'a')));
  }
  BOOST_TEST(client.read().status == 431);
}

BOOST_AUTO_TEST_CASE(large_bodies_share_a_limit_that_small_ones_pass) {
  const RunningServer server(with({"--max-body-mb=1"}));
  const std::string large = completion(few_tokens + std::string(990'000, ' '));
  std::deque<Client> senders;
  for (int i = 0; i < 16; ++i) senders.emplace_back(server.port).send(large.substr(0, large.size() - 1));
  const std::string offer = head_of_post("Expect: 100-continue\r\nContent-Length: 990000");
  BOOST_TEST(eventually([&] { return server.ask(offer).status == 503; }));
  BOOST_TEST(server.ask(completion(few_tokens)).status == 200);
  BOOST_TEST(senders.back().ask("}").status == 200);
  BOOST_TEST(eventually([&] { return server.ask(offer).status == 100; }));
}

BOOST_AUTO_TEST_CASE(an_idle_or_slow_client_is_dropped) {
  const RunningServer server(with({"--timeout=1"}));
  Client silent(server.port);
  Client in_header(server.port);
  in_header.send("POST /v1/completions HTTP/1.1\r\nHo");
  Client in_body(server.port);
  in_body.send(head_of_post("Content-Length: 100") + "{");
  Client served(server.port);
  BOOST_TEST(served.ask(get("/health")).status == 200);
  BOOST_TEST(in_header.read().status == 408);
  BOOST_TEST(in_body.read().status == 408);
  BOOST_TEST(silent.read_rest() + served.read_rest() == "");
}

BOOST_AUTO_TEST_CASE(a_large_transfer_earns_no_time_to_stall) {
  const RunningServer server(with({"--timeout=1"}));
  // Each request is made first, as the timeout begins with the connection.
  const std::string unfinished = head_of_post("Content-Length: 16000000") + std::string(15'000'000, ' ');
  Client sender(server.port);
  sender.send(unfinished);
  BOOST_TEST(sender.read().status == 408);

  std::string text;
  for (int i = 0; i < 100'000; ++i) text += "<|eot_id|>";
  const std::string request =
      post("/tokenize",
           fmt::format(R"({{"content": "{}", "with_pieces": true, "return_token_strs": true}})", text));
  Client reader(server.port, true);
  reader.send(request);
  BOOST_TEST(std::stoi(reader.read_head().headers["content-length"]) > 4'500'000);
  BOOST_TEST(server.reaches(R"(responses_total{route="/tokenize",status="499"})", 1));
}

BOOST_AUTO_TEST_CASE(past_the_limit_of_connections_work_is_refused_until_an_idle_one_gives_way) {
  const RunningServer server(with({"--max-connections=2"}));
  Client busy(server.port);
  busy.send(head_of_post("Content-Length: 100"));
  Client idle(server.port);
  BOOST_TEST(idle.ask(head_of_post("Expect: 100-continue\r\nContent-Length: 2")).status == 100);
  Answer refusal = server.ask(completion(few_tokens));
  BOOST_TEST((refusal.status == 503 && refusal.headers["retry-after"] == "1"));
  BOOST_TEST(server.ask(get("/health")).status == 200);

  BOOST_TEST(idle.ask("{}").status == 400);
  BOOST_TEST(eventually([&] { return server.ask(completion(few_tokens)).status == 200; }));
  BOOST_TEST(idle.read_rest() == "");
}

BOOST_AUTO_TEST_CASE(a_signal_lets_taken_requests_finish_and_refuses_new_ones) {
  for (const int signal : {SIGTERM, SIGINT}) {
    RunningServer server(with({"--parallel=1"}));
    Client idle(server.port);
    const std::string text = idle.ask(completion(few_tokens)).text();
    std::optional<Client> running(server.port);
    running->send(endless(true));
    BOOST_TEST(running->read_head().status == 200);
    Client unfinished(server.port);
    BOOST_TEST(unfinished.ask(head_of_post("Expect: 100-continue\r\nContent-Length: 9")).status == 100);
    Client queued(server.port);
    queued.send(completion(few_tokens));
    BOOST_TEST(server.reaches("sequences_waiting", 1));

    server.signal(signal);
    BOOST_TEST(idle.read_rest() == "");
    BOOST_TEST(has_stopped_listening(server));
    BOOST_TEST(unfinished.read().status == 503);
    for (int i = 0; i < 3; ++i) BOOST_TEST(!running->read_chunk().empty());
    running.reset();
    BOOST_TEST(queued.read().text() == text);
    BOOST_TEST(server.exit_code() == 0);
  }
}

BOOST_AUTO_TEST_CASE(a_second_signal_ends_it_at_once) {
  RunningServer server(with({}));
  const Client running(server.port);
  running.send(endless(false));
  BOOST_TEST(server.reaches("sequences_running", 1));
  server.signal(SIGTERM);
  BOOST_TEST(has_stopped_listening(server));
  server.signal(SIGINT);
  BOOST_TEST(server.exit_code() == 128 + SIGINT);
}

BOOST_AUTO_TEST_CASE(health_and_the_routes_give_503_until_the_models_are_loaded) {
  const serve::ServeOptions options = serve::read_options({fixture("models/llama"), "--threads=1"}).value();
  serve::Service service(options);
  const auto status_of = [&](const char* path) {
    return service.answer_at_once({"GET", path, {{"host", "localhost"}}}).value().status;
  };
  BOOST_TEST((status_of("/health") == 503 && status_of("/v1/models") == 503 && status_of("/metrics") == 200));
  service.load();
  BOOST_TEST(status_of("/health") == 200);
}

BOOST_AUTO_TEST_CASE(a_busy_port_a_bad_model_and_bad_options_are_clear_errors) {
  const RunningServer server(with({}));
  const std::string model = fixture("models/llama");
  BOOST_TEST(exits_with(1, fmt::format("cannot listen on 127.0.0.1:{}: Address already in use", server.port),
                        {"ckserve", model, fmt::format("--port={}", server.port)}));
  BOOST_TEST(exits_with(1, "no-model: there is no such file", {"ckserve", model, "no-model", "--port=0"}));
  BOOST_TEST(exits_with(1, "window of 131", {"ckserve", model, "--port=0", "--context=132"}));
  BOOST_TEST(exits_with(3, "none", {"ckserve", model, "--port=0", "--backend=none"}));
  BOOST_TEST(exits_with(2, "a MODEL is needed", {"ckserve"}));
  BOOST_TEST(exits_with(2, "--port", {"ckserve", model, "--port=65536"}));
  BOOST_TEST(exits_with(2, "two models are called llama", {"ckserve", model, model + "/"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
