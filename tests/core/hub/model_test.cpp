// Which files are fetched for a model, a tokenizer or an adapter.
#include "model/model.hpp"

#include <fmt/core.h>

#include "helpers/command.hpp"
#include "ir/graph_json.hpp"
#include "mock_hub.hpp"
#include "model/download.hpp"
#include "support/error.hpp"

namespace ck::test {

BOOST_FIXTURE_TEST_SUITE(files_of_a_model, MockHub)

BOOST_AUTO_TEST_CASE(a_model_lands_in_the_standard_cache_and_is_then_used_without_a_request) {
  const Model model = open_model(tiny);
  BOOST_TEST(model.graph.checkpoint == fmt::format("{}@{}", tiny, first_commit));
  BOOST_TEST(model.folder == snapshot());
  BOOST_TEST(arrived());
  BOOST_TEST(content_of(repository() / "refs/main") == first_commit);
  BOOST_TEST(fs::read_symlink(snapshot() / "tokenizer.json") == "../../blobs/" + hash("tokenizer.json"));
  BOOST_TEST(fs::exists(home.path() / weights_blob()));
  BOOST_TEST(!fs::exists(snapshot() / "expected.safetensors"));

  server.take_requests();
  write_graph(model.graph, home.path() / "graph.json");
  for (const std::string& again :
       {std::string(tiny), model.graph.checkpoint, (home.path() / "graph.json").string()}) {
    BOOST_TEST((open_model(again).graph == model.graph));
  }
  BOOST_TEST(open_model(snapshot() / "config.json").folder == fs::canonical(snapshot()));
  BOOST_TEST(server.take_requests().empty());
}

BOOST_AUTO_TEST_CASE(a_gguf_file_comes_with_its_other_parts_and_nothing_else) {
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("gguf/models/llama_split"))) {
    files["Q4" / entry.path().filename()] = content_of(entry);
  }
  const std::string file = "Q4/model-00001-of-00003.gguf";
  const Model model = open_model(fmt::format("{}/{}", tiny, file));
  BOOST_TEST(server.take_requests().front().path == "/org/tiny/resolve/main/" + file);
  BOOST_TEST(model.graph.checkpoint == fmt::format("{}/{}@{}", tiny, file, first_commit));
  BOOST_TEST(model.folder == snapshot() / file);
  BOOST_TEST(!fs::exists(snapshot() / "config.json"));

  write_graph(model.graph, home.path() / "graph.json");
  for (const std::string& again : {fmt::format("{}/{}", tiny, file), (home.path() / "graph.json").string()}) {
    BOOST_TEST((open_model(again).graph == model.graph));
  }
  BOOST_TEST(server.take_requests().empty());
  BOOST_TEST(fails_with("found no other.gguf (404)", [] { open_model("hf:org/tiny/other.gguf"); }));
  BOOST_TEST(fails_with("expected hf:ORG/NAME/FILE.gguf", [] { open_model("hf:org/tiny/../x.gguf"); }));
}

BOOST_AUTO_TEST_CASE(shards_are_downloaded_and_a_deleted_one_comes_back) {
  publish("llama_sharded");
  const Model model = open_model(tiny);
  BOOST_TEST((model.graph.buffers == open_model(fixture("models/llama_sharded")).graph.buffers));
  server.take_requests();
  open_tiny();
  BOOST_TEST(server.take_requests().empty());

  downloads();
  fs::remove(repository() / "blobs" / hash(files.lower_bound("model-")->first));
  open_tiny();
  BOOST_TEST(downloads() == "[]");
}

BOOST_AUTO_TEST_CASE(weights_are_left_alone_when_they_would_not_be_used) {
  BOOST_TEST(open_model(tiny, {.random_weights = 1}).folder == snapshot());
  open_model(tiny, {.weights = fixture("models/llama")});
  head = std::string(40, 'f');
  files["config.json"] = R"({"model_type": "mpnet"})";
  BOOST_TEST(fails_with("is not supported", open_tiny));
  BOOST_TEST(store.take_requests().empty());
}

BOOST_AUTO_TEST_CASE(no_request_is_made_for_a_file_that_is_absent_or_not_needed) {
  for (const char* file : {"vocab.json", "merges.txt", "tokenizer.model", "README.md"}) files[file] = file;
  files.erase("generation_config.json");
  open_tiny();
  BOOST_TEST(requests() ==
             "HEAD config.json, list, GET config.json, HEAD tokenizer.json, GET tokenizer.json, "
             "HEAD model.safetensors, GET model.safetensors");
  BOOST_TEST(downloads() == "[]");
  BOOST_TEST(notices.empty());
}

BOOST_AUTO_TEST_CASE(all_that_a_tokenizer_a_template_or_an_adapter_needs_is_fetched) {
  std::vector<std::string> needed{"vocab.json",
                                  "merges.txt",
                                  "vocab.txt",
                                  "tokenizer.model",
                                  "added_tokens.json",
                                  "tokenizer_config.json",
                                  "special_tokens_map.json",
                                  "chat_template.json",
                                  "adapter_config.json",
                                  "adapter_model.safetensors",
                                  "additional_chat_templates/tool_use.jinja"};
  files.erase("tokenizer.json");
  page_entries = 4;
  for (const bool listed : {false, true}) {
    lists_files = listed;
    if (listed) needed.emplace_back("additional_chat_templates/rag.jinja");
    for (const std::string& file : needed) files[file] = file;
    clear_cache();
    fetch_snapshot(tiny, HubFiles::with_weights);
    for (const std::string& file : needed) BOOST_TEST(arrived(file), file);
    BOOST_TEST(arrived());
    requests();
    fetch_snapshot(tiny, HubFiles::with_weights);
    BOOST_TEST(requests() == "");
  }
}

BOOST_AUTO_TEST_CASE(a_repository_may_hold_an_adapter_alone) {
  const std::string config = files.at("config.json");
  files = {{"adapter_config.json", "{}"}, {"adapter_model.safetensors", "weights"}};
  for (const bool listed : {false, true}) {
    for (const bool with_config : {false, true}) {
      lists_files = listed;
      files.erase("config.json");
      if (with_config) files["config.json"] = config;
      for (const HubFiles wanted : {HubFiles::with_weights, HubFiles::adapter}) {
        clear_cache();
        fetch_snapshot(tiny, wanted,
                       {.before_weights = [](const fs::path&) { fail("the base has the tokenizer"); }});
        BOOST_TEST((arrived("adapter_config.json") && arrived("adapter_model.safetensors")));
        requests();
        fetch_snapshot(tiny, wanted);
        BOOST_TEST(requests() == "");
        const ScopedEnv offline("HF_HUB_OFFLINE", "1");
        BOOST_TEST(fetch_snapshot(tiny, wanted).path == snapshot());
      }
    }
  }
  BOOST_TEST(notices == "");
  clear_cache();
  files.erase("adapter_model.safetensors");
  BOOST_TEST(fails_with("adapter_model.bin is not read", open_tiny));
}

BOOST_AUTO_TEST_CASE(an_adapter_on_the_hub_is_applied_and_its_commit_is_recorded) {
  for (const char* file : {"adapter_config.json", "adapter_model.safetensors"}) {
    files[file] = content_of(fixture("adapters/all_linear") / file);
  }
  const Model over_local = open_model(fixture("models/llama"), {.adapter = tiny});
  BOOST_TEST(over_local.graph.adapter == fmt::format("{}@{}", tiny, first_commit));
  BOOST_TEST(!arrived("model.safetensors"));

  // As in transformers, the base that it names comes before the weights beside it.
  const std::string config = files.at("adapter_config.json");
  constexpr std::string_view named = "models/llama";
  for (const std::string& base : {fixture(named).string(), std::string("org/tiny"), std::string()}) {
    clear_cache();
    files["adapter_config.json"] = std::string(config).replace(config.find(named), named.size(), base);
    const Model model = open_model(tiny);
    BOOST_TEST(model.graph.adapter == over_local.graph.adapter);
    BOOST_TEST((model.graph.buffers == over_local.graph.buffers));
    BOOST_TEST(arrived("model.safetensors") == !base.starts_with('/'));
    const ScopedEnv offline("HF_HUB_OFFLINE", "1");
    BOOST_TEST((open_model(tiny).graph == model.graph));
  }
}

BOOST_AUTO_TEST_CASE(a_repository_may_hold_a_tokenizer_alone) {
  files = {{"tokenizer.json", content_of(fixture("tokenizers/gpt2/tokenizer.json"))}};
  for (const bool listed : {false, true}) {
    lists_files = listed;
    clear_cache();
    BOOST_TEST(fetch_snapshot(tiny, HubFiles::tokenizer).path == snapshot());
    requests();
    fetch_snapshot(tiny, HubFiles::tokenizer);
    BOOST_TEST(requests() == "");
  }
  clear_cache();
  std::string text;
  for (int line = 0; line < 40; ++line) text += "The quick brown fox jumps over the lazy dog.\n";
  const fs::path config =
      home.write("config.json", R"({"model_type": "llama", "vocab_size": 2048, "hidden_size": 16,
      "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "max_position_embeddings": 16})");
  const Outcome trained =
      run({program("cktrain"), config, "--tokenizer", tiny, "--data", home.write("book.txt", text), "--out",
           home.path() / "out", "--steps", "1", "--threads", "1"});
  BOOST_TEST(trained.code == 0, trained.err);
  BOOST_TEST(fs::exists(home.path() / "out/tokenizer.json"));

  clear_cache();
  files = {{"README.md", "words"}};
  BOOST_TEST(fails_with("found no tokenizer.json", [] { fetch_snapshot(tiny, HubFiles::tokenizer); }));
}

BOOST_AUTO_TEST_CASE(an_unusable_tokenizer_is_learnt_before_the_weights_if_one_is_needed) {
  const std::string text = home.write("book.txt", "Some words.");
  const std::vector<std::vector<std::string>> commands{
      {program("ckrun"), tiny, "--prompt", "Hello"},
      {program("ckrun"), tiny},
      {program("ckrun"), tiny, "--perplexity", text},
      {program("ckrun"), fixture("models/llama"), "--weights", tiny, "--prompt", "Hello"},
      {program("cktrain"), tiny, "--data", text, "--out", home.path() / "out"}};
  for (const std::vector<std::string>& command : commands) {
    const Outcome refused = run(command);
    BOOST_TEST(refused.code == 1);
    BOOST_TEST(contains(refused.err, "tokenizer.json"));
    BOOST_TEST(downloads() == "");
  }
  const Outcome with_ids = run({program("ckrun"), tiny, "--tokens", "1,2", "-n", "1", "--threads", "1"});
  BOOST_TEST(with_ids.code == 0, with_ids.err);
  // Once the weights are there, an early check would only load the tokenizer twice.
  open_model(tiny, {.check_tokenizer = [](const fs::path&) { fail("it is too late to be of use"); }});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
