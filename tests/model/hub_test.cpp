#include <algorithm>
#include <future>
#include <list>

#include <fmt/core.h>

#include "helpers/testing.hpp"
#include "ir/graph_json.hpp"
#include "mock_server.hpp"
#include "model/hub/cache.hpp"
#include "model/hub/environment.hpp"
#include "model/model.hpp"

namespace ck::test {
namespace {

constexpr const char* name = "hf:org/tiny";
constexpr const char* commit = "0123456789abcdef0123456789abcdef01234567";

/// A hub with one repository, which redirects to a store on another port for weights, and an empty cache.
struct Hub {
  Hub() {
    for (const char* variable :
         {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH",
          "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN",
          "HF_HUB_DISABLE_SYMLINKS"}) {
      environment.emplace_back(variable, nullptr);
    }
    environment.emplace_back("no_proxy", "*");
    environment.emplace_back("HF_HOME", home.path().c_str());
    environment.emplace_back("HF_ENDPOINT", (server.url() + "/").c_str());
    publish("llama");
  }

  void publish(std::string_view model) {
    files = {{"tokenizer.json", "{}"}};
    for (const fs::directory_entry& entry : fs::directory_iterator(fixture("models") / model)) {
      files[entry.path().filename()] = content_of(entry);
    }
  }

  std::string etag(const std::string& file) const {
    return fmt::format("{:x}", std::hash<std::string>()(files.at(file)));
  }
  fs::path repository() const { return home.path() / "hub" / "models--org--tiny"; }
  fs::path snapshot() const { return repository() / "snapshots" / commit; }
  std::string weights_blob() const { return "hub/models--org--tiny/blobs/" + etag("model.safetensors"); }
  bool weights_arrived() const {
    return content_of(snapshot() / "model.safetensors") == files.at("model.safetensors");
  }

  Reply answer_hub(const Request& request) const {
    if (request.path.starts_with("/old/tiny/")) return {307, {{"Location", "/org" + request.path.substr(4)}}};
    const std::string file = fs::path(request.path).filename();
    Reply reply{404, {{"X-Repo-Commit", head}, {"X-Error-Code", "EntryNotFound"}}};
    if (files.contains(file) && file.ends_with(".safetensors")) {
      reply = {302,
               {{"Location", store.url() + "/" + file},
                {"X-Repo-Commit", head},
                {"X-Linked-ETag", '"' + etag(file) + '"'},
                {"X-Linked-Size", std::to_string(files.at(file).size())}}};
    } else if (files.contains(file)) {
      reply = {200, {{"X-Repo-Commit", head}, {"ETag", "W/\"" + etag(file) + '"'}}, files.at(file)};
    }
    if (alter_hub) alter_hub(request, reply);
    return reply;
  }

  Reply answer_store(const Request& request) const {
    if (request.method == "HEAD") return {403};
    Reply reply{200, {{"ETag", "\"of-the-store\""}}, files.at(request.path.substr(1))};
    if (!request.range.empty() && store_resumes) {
      const size_t start = std::stoul(request.range.substr(std::string_view("bytes=").size()));
      const size_t size = reply.body.size();
      reply = {206,
               {{"Content-Range", fmt::format("bytes {}-{}/{}", start, size - 1, size)}},
               reply.body.substr(start)};
    }
    if (alter_store) alter_store(request, reply);
    return reply;
  }

  /// The Range header of each download from the store, such as "[][bytes=5-]".
  std::string downloads() {
    std::string ranges;
    for (const Request& request : store.take_requests()) {
      if (request.method == "GET") ranges += "[" + request.range + "]";
    }
    return ranges;
  }

  TempDir home;
  std::map<std::string, std::string> files;
  std::string head = commit;
  bool store_resumes = true;
  std::function<void(const Request&, Reply&)> alter_hub;
  std::function<void(const Request&, Reply&)> alter_store;
  MockServer store{[this](const Request& request) { return answer_store(request); }};
  MockServer server{[this](const Request& request) { return answer_hub(request); }};
  std::list<ScopedEnv> environment;
};

void open_tiny() { open_model(name); }

}  // namespace

BOOST_FIXTURE_TEST_SUITE(downloading, Hub)

BOOST_AUTO_TEST_CASE(a_model_lands_in_the_standard_cache_and_is_then_used_without_a_request) {
  const Model model = open_model(name);
  BOOST_TEST(model.graph.checkpoint == fmt::format("{}@{}", name, commit));
  BOOST_TEST(model.folder == snapshot());
  BOOST_TEST(weights_arrived());
  BOOST_TEST(content_of(repository() / "refs/main") == commit);
  BOOST_TEST(fs::read_symlink(snapshot() / "tokenizer.json") == "../../blobs/" + etag("tokenizer.json"));
  BOOST_TEST(fs::exists(home.path() / weights_blob()));
  BOOST_TEST(!fs::exists(snapshot() / "expected.safetensors"));

  server.take_requests();
  write_graph(model.graph, home.path() / "graph.json");
  for (const std::string& again :
       {std::string(name), model.graph.checkpoint, (home.path() / "graph.json").string()}) {
    BOOST_TEST((open_model(again).graph == model.graph));
  }
  BOOST_TEST(open_model(snapshot() / "config.json").folder == fs::canonical(snapshot()));
  BOOST_TEST(server.take_requests().empty());
}

BOOST_AUTO_TEST_CASE(a_gguf_file_comes_with_its_other_parts_and_nothing_else) {
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("gguf/models/llama_split"))) {
    files[entry.path().filename()] = content_of(entry);
  }
  const std::string file = "Q4/model-00001-of-00003.gguf";
  const Model model = open_model(fmt::format("{}/{}", name, file));
  BOOST_TEST(server.take_requests().front().path == "/org/tiny/resolve/main/" + file);
  BOOST_TEST(model.graph.checkpoint == fmt::format("{}/{}@{}", name, file, commit));
  BOOST_TEST(model.folder == snapshot() / file);
  BOOST_TEST(!fs::exists(snapshot() / "config.json"));

  write_graph(model.graph, home.path() / "graph.json");
  for (const std::string& again : {fmt::format("{}/{}", name, file), (home.path() / "graph.json").string()}) {
    BOOST_TEST((open_model(again).graph == model.graph));
  }
  BOOST_TEST(server.take_requests().empty());
  BOOST_TEST(fails_with("found no other.gguf (404)", [] { open_model("hf:org/tiny/other.gguf"); }));
  BOOST_TEST(fails_with("expected hf:ORG/NAME/FILE.gguf", [] { open_model("hf:org/tiny/../x.gguf"); }));
}

BOOST_AUTO_TEST_CASE(shards_are_downloaded_and_a_deleted_one_comes_back) {
  publish("llama_sharded");
  const Model model = open_model(name);
  BOOST_TEST((model.graph.buffers == open_model(fixture("models/llama_sharded")).graph.buffers));
  server.take_requests();
  open_tiny();
  BOOST_TEST(server.take_requests().empty());

  downloads();
  fs::remove(repository() / "blobs" / etag(files.lower_bound("model-")->first));
  open_tiny();
  BOOST_TEST(downloads() == "[]");
}

BOOST_AUTO_TEST_CASE(weights_are_left_alone_when_they_would_not_be_used) {
  BOOST_TEST(open_model(name, {.random_weights = 1}).folder == snapshot());
  open_model(name, {.weights = fixture("models/llama")});
  head = std::string(40, 'f');
  files["config.json"] = R"({"model_type": "bert"})";
  BOOST_TEST(fails_with("an encoder model", open_tiny));
  BOOST_TEST(store.take_requests().empty());
}

BOOST_AUTO_TEST_CASE(revisions_and_renamed_repositories_are_followed) {
  open_model("hf:org/tiny@refs/pr/1");
  BOOST_TEST(server.take_requests().front().path == "/org/tiny/resolve/refs%2Fpr%2F1/config.json");
  BOOST_TEST(content_of(repository() / "refs/refs/pr/1") == commit);
  BOOST_TEST(open_model("hf:old/tiny").graph.checkpoint == fmt::format("hf:old/tiny@{}", commit));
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

BOOST_AUTO_TEST_CASE(the_token_and_the_links_can_be_turned_off) {
  const ScopedEnv token("HF_TOKEN", "secret");
  const ScopedEnv no_token("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
  const ScopedEnv no_links("HF_HUB_DISABLE_SYMLINKS", "1");
  open_tiny();
  for (const Request& request : server.take_requests()) BOOST_TEST(request.authorization.empty());
  BOOST_TEST((weights_arrived() && !fs::is_symlink(snapshot() / "model.safetensors")));
  BOOST_TEST(fs::is_empty(repository() / "blobs"));
  BOOST_TEST(content_of(home.path() / "hub/CACHEDIR.TAG")
                 .starts_with("Signature: 8a477f597d28d172789f06886806bc55"));
}

BOOST_AUTO_TEST_CASE(a_broken_download_resumes_at_once_or_on_the_next_run) {
  alter_store = [](const Request& request, Reply& reply) {
    reply.sent_bytes = request.range == "bytes=2000-" ? 0 : 1000;
  };
  BOOST_TEST(fails_with("model.safetensors stopped at 2000 of", open_tiny));
  BOOST_TEST(downloads() == "[][bytes=1000-][bytes=2000-]");
  BOOST_TEST(!fs::exists(home.path() / weights_blob()));
  alter_store = nullptr;
  open_tiny();
  BOOST_TEST(downloads() == "[bytes=2000-]");
  BOOST_TEST(weights_arrived());
}

BOOST_AUTO_TEST_CASE(a_server_that_cannot_resume_starts_again) {
  store_resumes = false;
  home.write(weights_blob() + ".incomplete", "12345");
  open_tiny();
  BOOST_TEST(downloads() == "[bytes=5-][]");
  BOOST_TEST(weights_arrived());
}

BOOST_AUTO_TEST_CASE(a_file_of_the_wrong_size_is_not_kept) {
  alter_store = [](const Request&, Reply& reply) { reply.body += "x"; };
  BOOST_TEST(fails_with("sent more of model.safetensors", open_tiny));
  store_resumes = false;
  alter_store = [](const Request&, Reply& reply) { reply.body.pop_back(); };
  BOOST_TEST(fails_with("the server sent no more", open_tiny));
  BOOST_TEST(!fs::exists(home.path() / weights_blob()));
}

BOOST_AUTO_TEST_CASE(a_second_download_waits_for_the_first_and_uses_its_file) {
  std::future<void> second;
  {
    const GrowingFile first(home.path() / "hub/.locks/models--org--tiny" /
                            (etag("model.safetensors") + ".lock"));
    first.lock();
    second = std::async(std::launch::async, open_tiny);
    BOOST_TEST((second.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout));
    home.write(weights_blob(), files.at("model.safetensors"));
  }
  second.get();
  BOOST_TEST(downloads().empty());
  BOOST_TEST(weights_arrived());
}

BOOST_AUTO_TEST_CASE(the_cache_serves_offline_and_when_the_hub_is_down) {
  {
    const ScopedEnv offline("HF_HUB_OFFLINE", "1");
    BOOST_TEST(fails_with("config.json is not in the cache", open_tiny));
  }
  open_tiny();
  fs::remove_all(repository() / ".no_exist");
  server.take_requests();
  {
    const ScopedEnv offline("HF_HUB_OFFLINE", "True");
    open_tiny();
    BOOST_TEST(server.take_requests().empty());
  }
  alter_hub = [](const Request&, Reply& reply) { reply = {503}; };
  open_tiny();
  BOOST_TEST(server.take_requests().size() == 1);

  const std::string listing = fmt::format("hub/models--org--tiny/trees/{}.json", commit);
  home.write(listing, "{");
  open_tiny();
  BOOST_TEST(server.take_requests().size() == 1);
  home.write(listing, R"({"format_version": 1, "files": {"config.json": {}, "tokenizer.json": {}}})");
  open_tiny();
  BOOST_TEST(server.take_requests().empty());
}

BOOST_AUTO_TEST_CASE(refusals_say_what_to_do) {
  const std::vector<std::pair<Reply, std::string_view>> cases{
      {{401}, "hf:org/tiny: there is no such model, or it is private (401): check the name, or set HF_TOKEN"},
      {{403, {{"X-Error-Code", "GatedRepo"}}}, "gated (403): accept its terms at"},
      {{403}, "access to config.json is denied (403)"},
      {{404}, "found no config.json (404)"},
      {{404, {{"X-Error-Code", "RepoNotFound"}}}, "there is no such model"},
      {{404, {{"X-Error-Code", "RevisionNotFound"}}}, "there is no revision 'main'"},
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

BOOST_AUTO_TEST_CASE(the_environment_places_the_cache) {
  const ScopedEnv user("HOME", "/user");
  const ScopedEnv no_home("HF_HOME", nullptr);
  const ScopedEnv no_caches("XDG_CACHE_HOME", "");
  BOOST_TEST(hub::cache_folder() == "/user/.cache/huggingface/hub");
  const ScopedEnv caches("XDG_CACHE_HOME", "/caches");
  BOOST_TEST(hub::cache_folder() == "/caches/huggingface/hub");
  const ScopedEnv hub_home("HF_HOME", "~/hf");
  BOOST_TEST(hub::cache_folder() == "/user/hf/hub");
  const ScopedEnv cache("HF_HUB_CACHE", "/models");
  BOOST_TEST(hub::cache_folder() == "/models");
  const ScopedEnv unset("UNSET", nullptr);
  const ScopedEnv unexpanded("HF_HUB_CACHE", "$HOME/a${XDG_CACHE_HOME}b/$UNSET/${HOME/$");
  BOOST_TEST(hub::cache_folder() == "/user/a/cachesb/$UNSET/${HOME/$");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
