#include "running_server.hpp"
#include "service/guard.hpp"

namespace ck::test {
namespace {

constexpr const char* short_request = R"({"prompt": "my secret", "max_tokens": 2})";

int status_for(const RunningServer& server, std::string_view headers) {
  return server.ask(post("/v1/completions", short_request, headers)).status;
}

int status_for_host(const RunningServer& server, std::string_view host, std::string_view more = "") {
  return status_for(server, fmt::format("Host: {}\r\n{}", host, more));
}

int status_for_origin(const RunningServer& server, std::string_view origin) {
  return status_for_host(server, "localhost:8080", fmt::format("Origin: {}\r\n", origin));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(guards, TinyChat)

BOOST_AUTO_TEST_CASE(it_listens_on_loopback_and_another_address_needs_a_key) {
  BOOST_TEST(contains(RunningServer(with({})).log(), "ckserve: listening on http://127.0.0.1:"));
  BOOST_TEST(contains(RunningServer(with({"--host=localhost"})).log(), "listening on http://127.0.0.1:"));
  for (const char* host : {"--host=0.0.0.0", "--host=::"})
    BOOST_TEST(exits_with(2, "--allow-no-key", {"ckserve", "no-model", "--port=0", host}));
}

BOOST_AUTO_TEST_CASE(a_foreign_or_empty_host_or_a_foreign_origin_gets_403) {
  const RunningServer server(with({}));
  for (const char* host :
       {"localhost", "LocalHost:80", "127.0.0.1:8080", "[::1]:8080", "[::1]", "a.localhost"})
    BOOST_TEST(status_for_host(server, host) == 200, host);
  for (const char* host :
       {"", "evil.example", "localhost.evil.example", "127.0.0.1.evil.example", "192.0.2.1",
        "evil.example/.localhost", "localhost:80@evil.example", "localhost\r\nHost: localhost"})
    BOOST_TEST(status_for_host(server, host) == 403, host);
  BOOST_TEST(status_for(server, "") == 403);
  for (const char* path : {"/", "/health", "/metrics", "/v1/models"})
    BOOST_TEST(server.ask(get(path, "Host: evil.example\r\n")).status == 403, path);

  BOOST_TEST(status_for_origin(server, "http://localhost:8080") == 200);
  for (const char* origin : {"", "null", "https://evil.example", "http://localhost:3000", "localhost:8080"})
    BOOST_TEST(status_for_origin(server, origin) == 403, origin);
  BOOST_TEST(server.metric("sequences_finished_total") == 7);
}

BOOST_AUTO_TEST_CASE(allowed_hosts_and_origins_pass_and_get_their_preflight) {
  const RunningServer server(
      with({"--allow-host=LLM.example", "--allow-origin=https://app.example:443/", "--api-key=k"}));
  const auto preflight = [&](std::string_view origin) {
    return server.ask(fmt::format(
        "OPTIONS /v1/messages HTTP/1.1\r\nHost: llm.example\r\nOrigin: {}\r\n"
        "Access-Control-Request-Method: POST\r\nAccess-Control-Request-Headers: x-api-key\r\n\r\n",
        origin));
  };
  Answer answer = preflight("https://app.example");
  BOOST_TEST(answer.status == 204);
  BOOST_TEST(answer.headers["access-control-allow-origin"] == "https://app.example");
  BOOST_TEST(answer.headers["access-control-allow-headers"] == "x-api-key");
  answer = preflight("http://app.example");
  BOOST_TEST((answer.status == 403 && !answer.headers.contains("access-control-allow-origin")));
  answer = server.ask(get("/v1/models", "Host: localhost\r\nOrigin: https://app.example\r\n"));
  BOOST_TEST((answer.status == 401 && answer.headers.contains("access-control-allow-origin")));

  BOOST_TEST(status_for_host(server, "llm.example", "Origin: https://llm.example:8443\r\nx-api-key: k\r\n") ==
             200);
  BOOST_TEST(status_for_host(server, "other.example", "x-api-key: k\r\n") == 403);
  BOOST_TEST(exits_with(2, "expected an origin", {"ckserve", "no-model", "--allow-origin=app.example"}));
  BOOST_TEST(exits_with(2, "expected a name", {"ckserve", "no-model", "--allow-host=https://llm.example"}));
}

// Tests listen on loopback alone, so this one asks the guard itself.
BOOST_AUTO_TEST_CASE(on_a_network_an_unknown_name_passes_only_where_a_key_guards_it) {
  const auto accepts = [](const serve::Access& access, const char* host) {
    return access.accepts_host({.headers = {{"host", host}}});
  };
  serve::Access access;
  access.is_loopback = false;
  BOOST_TEST((accepts(access, "192.0.2.1:8080") && accepts(access, "[2001:db8::1]:8080")));
  BOOST_TEST(!accepts(access, "llm.example:8080"));
  access.own_name = "Box.example";
  BOOST_TEST(accepts(access, "box.example:8080"));
  access.keys = {"k"};
  BOOST_TEST((accepts(access, "llm.example:8080") && !accepts(access, "")));
  access.allow_host("llm.example");
  BOOST_TEST(
      (accepts(access, "llm.example") && accepts(access, "192.0.2.1") && !accepts(access, "other.example")));
}

BOOST_AUTO_TEST_CASE(with_a_key_every_route_but_health_needs_it) {
  const RunningServer server(with({"--api-key=right"}));
  for (const char* path :
       {"/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages", "/v1/embeddings",
        "/v1/rerank", "/v1/models", "/tokenize", "/detokenize", "/metrics", "/", "/nothing", "/completions",
        "/health/../v1/models", "/v1/models?/health"}) {
    BOOST_TEST(server.ask(get(path)).status == 401, path);
    BOOST_TEST(server.ask(post(path, "{}")).status == 401, path);
  }
  BOOST_TEST(server.ask(get("/health")).status == 200);
  for (const char* line : {"Authorization: Bearer right", "authorization: bearer  right", "X-Api-Key: right"})
    BOOST_TEST(status_for_host(server, "localhost", fmt::format("{}\r\n", line)) == 200, line);
  for (const char* line : {"Authorization: Bearer righ", "Authorization: Bearer rights",
                           "Authorization: right", "Authorization: Bearer", "x-api-key: RIGHT", "x-api-key:"})
    BOOST_TEST(status_for_host(server, "localhost", fmt::format("{}\r\n", line)) == 401, line);

  const Answer page = server.ask(get("/", "Host: localhost\r\nx-api-key: right\r\n"));
  BOOST_TEST((page.status == 200 && page.headers.contains("content-security-policy")));
  BOOST_TEST(contains(page.body, "<html"));
  BOOST_TEST((server.ask(get("/")).body == page.body));
}

BOOST_AUTO_TEST_CASE(keys_come_from_a_file_or_the_environment_and_an_empty_one_is_an_error) {
  const auto status_with = [](const RunningServer& server, const char* key) {
    return status_for_host(server, "localhost", fmt::format("x-api-key: {}\r\n", key));
  };
  const ScopedEnv variable("CKERNEL_API_KEY", "outer");
  const RunningServer by_variable(with({}));
  BOOST_TEST((status_with(by_variable, "outer") == 200 && status_with(by_variable, "first") == 401));
  const fs::path file = folder.write("keys",
                                     "\xEF\xBB\xBF"
                                     "first \r\n\r\n#old\r\nsecond");
  const RunningServer by_file(with({"--api-key-file", file}));
  for (const char* key : {"first", "second"}) BOOST_TEST(status_with(by_file, key) == 200, key);
  for (const char* key : {"outer", "#old", ""}) BOOST_TEST(status_with(by_file, key) == 401, key);

  BOOST_TEST(
      exits_with(1, "holds no key", {"ckserve", "no-model", "--api-key-file", folder.write("none", "\n")}));
  BOOST_TEST(exits_with(2, "the key is empty", {"ckserve", "no-model", "--api-key", ""}));
  const ScopedEnv empty("CKERNEL_API_KEY", "");
  BOOST_TEST(exits_with(1, "CKERNEL_API_KEY: the key is empty", {"ckserve", "no-model"}));
}

BOOST_AUTO_TEST_CASE(neither_the_log_nor_the_metrics_hold_a_prompt_or_a_key) {
  const RunningServer server(with({"--api-key=secret1", "--log-requests"}));
  const std::string headers = "Host: localhost\r\nx-api-key: secret1\r\n";
  BOOST_TEST(server.ask(post("/v1/completions?key=secret1", short_request, headers)).status == 200);
  BOOST_TEST(server.ask(post("/v1/completions", R"({"prompt": secret})", headers)).status == 400);
  BOOST_TEST(server.ask(get("/secret", headers)).status == 404);
  BOOST_TEST(server.ask(get("/v1/models", "Host: localhost\r\nx-api-key: secret2\r\n")).status == 401);
  BOOST_TEST(server.ask("secret\r\n\r\n").status == 400);
  BOOST_TEST(eventually([&] { return server.log().find("\nother 400 ") != std::string::npos; }));
  const std::string all = server.ask(get("/metrics", headers)).body + server.log();
  BOOST_TEST(contains(all, "\n/v1/completions 200 "));
  BOOST_TEST(!contains(all, "secret"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
