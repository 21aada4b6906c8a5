// Redirects, headers, errors and retries.
#include <fmt/core.h>

#include "mock_hub.hpp"
#include "model/model.hpp"

namespace ck::test {

BOOST_FIXTURE_TEST_SUITE(protocol, MockHub)

BOOST_AUTO_TEST_CASE(revisions_and_renamed_repositories_are_followed) {
  open_model("hf:org/tiny@refs/pr/1");
  BOOST_TEST(server.take_requests().front().path == "/org/tiny/resolve/refs%2Fpr%2F1/config.json");
  BOOST_TEST(content_of(repository() / "refs/refs/pr/1") == first_commit);
  BOOST_TEST(open_model("hf:old/tiny").graph.checkpoint == fmt::format("hf:old/tiny@{}", first_commit));
  BOOST_TEST(fails_with("another commit", [] { open_model("hf:org/tiny@" + std::string(40, 'a')); }));
}

BOOST_AUTO_TEST_CASE(the_token_goes_to_the_hub_alone) {
  home.write("token", "from_file\r\n");
  open_model("hf:org/tiny", {.random_weights = 1});
  BOOST_TEST(server.take_requests().front().authorization == "Bearer from_file");

  const ScopedEnv token("HF_TOKEN", "secret");
  open_model("hf:old/tiny");
  for (const Request& request : server.take_requests()) BOOST_TEST(request.authorization == "Bearer secret");
  const std::vector<Request> elsewhere = store.take_requests();
  BOOST_TEST(!elsewhere.empty());
  for (const Request& request : elsewhere) BOOST_TEST(request.authorization.empty());

  const ScopedEnv two_lines("HF_TOKEN", "secret\nHeader: x");
  BOOST_TEST(fails_with("not one word", open_tiny));
}

BOOST_AUTO_TEST_CASE(refusals_say_what_to_do) {
  const std::vector<std::pair<Reply, std::string_view>> cases{
      {{401}, "hf:org/tiny: there is no such model, or it is private (401): check the name, or set HF_TOKEN"},
      {{403, {{"X-Error-Code", "GatedRepo"}}}, "gated (403): accept its terms at"},
      {{403}, "access to config.json is denied (403)"},
      {{404}, "found no config.json (404)"},
      {{404, {{"X-Error-Code", "RepoNotFound"}}}, "there is no such model"},
      {{404, {{"X-Error-Code", "RevisionNotFound"}}}, "there is no revision 'main'"},
      {{403, {{"X-Error-Message", "Access to this resource is disabled.\x1b"}}},
       "it says \"Access to this resource is disabled. \""},
      {{401, {{"X-Error-Message", "Invalid credentials"}}}, "it says \"Invalid credentials"},
      {{429, {{"Retry-After", "86400"}}}, "status 429 for config.json, and asks to wait 86400 s"},
      {{500}, "status 500 for config.json"},
      {{200, {}, "<html>"}, "no valid commit"},
      {{302, {{"Location", "/org/tiny/loop"}}}, "redirects"},
      {{302, {{"Location", "file://" + fixture("models/llama/config.json").string()}}}, "cannot reach"},
  };
  for (const auto& entry : cases) {
    alter_hub = [&](const Request&, Reply& reply) { reply = entry.first; };
    BOOST_TEST(fails_with(entry.second, open_tiny));
  }
  alter_hub = nullptr;
  files.erase("model.safetensors");
  BOOST_TEST(fails_with("pytorch_model.bin is not read", open_tiny));
}

BOOST_AUTO_TEST_CASE(no_name_leads_outside_the_cache) {
  for (const char* bad : {"hf:", "hf:../x", "hf:/x", "hf:a/b/c", "hf:a/", "hf:a--b/c", "hf:a/b?c", "hf:a/b@",
                          "hf:a/b@../../x", "hf:a/b@/x"}) {
    BOOST_TEST(fails_with("expected hf:ORG/NAME", [&] { open_model(bad); }));
  }
  BOOST_TEST(server.take_requests().empty());
  for (const char* header : {"ETag", "X-Repo-Commit"}) {
    alter_hub = [&](const Request&, Reply& reply) { reply.headers[header] = "../../../escaped"; };
    BOOST_TEST(fails_with("gave no valid", open_tiny));
  }
  BOOST_TEST(fs::is_empty(home.path()));

  alter_hub = nullptr;
  files.erase("model.safetensors");
  files["model.safetensors.index.json"] = R"({"weight_map": {"a": "../../../../escaped"}})";
  BOOST_TEST(fails_with("not a file in the index's own folder", open_tiny));
}

BOOST_AUTO_TEST_CASE(passing_faults_are_tried_again_with_growing_pauses) {
  for (const int status : {408, 429, 500, 502, 503, 504}) {
    clear_cache();
    pauses.clear();
    int faults = 5;
    alter_hub = [&](const Request&, Reply& reply) {
      if (faults-- > 0) reply = {status};
    };
    alter_store = [&](const Request&, Reply& reply) {
      if (pauses.size() < 7) reply = {status, {}, "Try later"};
    };
    open_tiny();
    BOOST_TEST(arrived());
    BOOST_TEST((pauses == std::vector<int64_t>{1, 2, 4, 8, 8, 1, 2}));
  }
}

BOOST_AUTO_TEST_CASE(a_lasting_fault_ends_the_tries_and_a_refusal_gets_none) {
  alter_hub = [](const Request&, Reply& reply) { reply = {503}; };
  BOOST_TEST(fails_with("status 503", open_tiny));
  BOOST_TEST(server.take_requests().size() == 6);
  alter_hub = nullptr;
  pauses.clear();
  alter_store = [](const Request&, Reply& reply) { reply = {403, {}, R"({"error": "Quota used up"})"}; };
  BOOST_TEST(fails_with("it says \"Quota used up\"", open_tiny));
  BOOST_TEST(pauses.empty());
}

BOOST_AUTO_TEST_CASE(the_server_may_say_how_long_to_wait) {
  std::list<Reply> faults{{429, {{"Retry-After", "30"}}},
                          {429, {{"RateLimit", R"("resolvers";r=0;t=55)"}, {"Retry-After", "2"}}},
                          {429, {{"RateLimit", R"("resolvers";r=9;t=55)"}}},
                          {503, {{"Retry-After", "Sun, 06 Nov 1994 08:49:37 GMT"}}},
                          {503, {{"Retry-After", "soon"}}}};
  alter_hub = [&](const Request&, Reply& reply) {
    if (faults.empty()) return;
    reply = faults.front();
    faults.pop_front();
  };
  open_tiny();
  BOOST_TEST((pauses == std::vector<int64_t>{30, 56, 4, 1, 8}));
}

BOOST_AUTO_TEST_CASE(a_head_request_stops_at_the_redirect_that_describes_the_file) {
  lists_files = false;
  for (const char* etag : {"X-Linked-ETag", "ETag"}) {
    clear_cache();
    alter_hub = [&](const Request&, Reply& reply) {
      if (auto linked = reply.headers.extract("X-Linked-ETag")) reply.headers[etag] = linked.mapped();
      reply.headers.erase("X-Linked-Size");
    };
    open_tiny();
    BOOST_TEST(arrived());
    const std::vector<Request> elsewhere = store.take_requests();
    BOOST_TEST((elsewhere.size() == 1 && elsewhere.front().method == "GET"));
  }
}

BOOST_AUTO_TEST_CASE(no_size_need_be_stated) {
  lists_files = false;
  files["chat_template.jinja"] = "";
  alter_hub = [](const Request&, Reply& reply) {
    reply.headers.erase("X-Linked-Size");
    reply.states_length = false;
  };
  alter_store = [](const Request& request, Reply& reply) {
    reply.states_length = false;
    if (request.range.empty()) reply.sent_bytes = 1000;
  };
  open_tiny();
  BOOST_TEST((arrived() && arrived("config.json") && arrived("chat_template.jinja")));
  BOOST_TEST(downloads() == "[][bytes=1000-]");

  alter_store = nullptr;
  clear_cache();
  home.write(weights_blob() + ".incomplete", files.at("model.safetensors") + "more");
  open_tiny();
  BOOST_TEST(arrived());
}

BOOST_AUTO_TEST_CASE(a_listing_that_is_broken_or_misses_files_is_done_without) {
  files["chat_template.jinja"] = "template";
  const std::vector<Reply> listings{
      {500},
      {401},
      {200, {}, "<html>"},
      {200, {}, "[]"},
      {200, {}, R"([{"type": "file", "path": "README.md"}])"},
      {200,
       {},
       R"([{"type": "file", "path": "config.json"}, {"type": "file", "path": "additional_chat_templates/../x"}])"},
      {200, {{"Link", R"(<page>; rel="next")"}}, "[]"},
      {200, {{"Link", R"(</page?again>; rel="next")"}}, "[]"}};
  for (const Reply& listing : listings) {
    clear_cache();
    alter_hub = [&](const Request& request, Reply& reply) {
      if (request.path.starts_with("/api/")) reply = listing;
    };
    open_tiny();
    BOOST_TEST((arrived() && arrived("chat_template.jinja")), listing.body);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
