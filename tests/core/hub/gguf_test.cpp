// Naming a GGUF file by its tag, and refusing a model before its weights are downloaded.
#include <fmt/ranges.h>

#include "helpers/command.hpp"
#include "helpers/gguf_bytes.hpp"
#include "hub/gguf_choice.hpp"
#include "ir/graph_json.hpp"
#include "mock_hub.hpp"
#include "model/download.hpp"
#include "model/footprint.hpp"
#include "model/model.hpp"

namespace ck::test {
namespace {

std::string chosen_among(const std::vector<std::string>& paths, std::string_view tag,
                         std::string_view repository = "org/m-GGUF") {
  hub::Listing listing;
  for (const std::string& path : paths) listing[path].size = 1;
  std::vector<std::string> chosen;
  for (const hub::GgufModel& model : hub::with_tag(hub::gguf_models(listing, repository), tag))
    chosen.push_back(model.path);
  return fmt::format("{}", fmt::join(chosen, " "));
}

std::string with_replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

/// A repository of GGUF files alone.
struct GgufHub : MockHub {
  GgufHub() {
    files = {{"README.md", "words"}, {"tiny-Q8_0.gguf", whole}, {"mmproj-Q8_0.gguf", "projector"}};
    for (const std::string part : {"-00001-of-00003.gguf", "-00002-of-00003.gguf", "-00003-of-00003.gguf"})
      files["Q4_K_M/tiny-Q4_K_M" + part] = content_of(fixture("gguf/models/llama_split/model" + part));
  }

  /// Whether no whole file was asked of the store since the last call, and nothing of one was left behind.
  bool has_only_peeked() {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(repository())) {
      if (entry.path().extension() == ".gguf" || entry.path().extension() == ".incomplete") return false;
    }
    return downloads().find("[]") == std::string::npos;
  }

  std::string whole = content_of(fixture("gguf/models/llama3/model.gguf"));
};

/// Some 280 TB in fp32, most of it in the MLPs.
constexpr const char* giant_config = R"({"model_type": "llama", "vocab_size": 64, "hidden_size": 262144,
    "intermediate_size": 1048576, "num_hidden_layers": 64, "num_attention_heads": 2048, "torch_dtype": "float32"})";

}  // namespace

BOOST_FIXTURE_TEST_SUITE(gguf_on_the_hub, GgufHub)

BOOST_AUTO_TEST_CASE(a_tag_is_whole_words_of_a_models_name) {
  const std::vector<std::string> paths{"m-Q4_K.gguf",
                                       "m-Q4_K_M.gguf",
                                       "m-UD-Q4_K_M.gguf",
                                       "m-UD-Q4_K_XL.gguf",
                                       "m-IQ4_XS.gguf",
                                       "m-BF16.gguf",
                                       "m.f16.gguf",
                                       "m_q4_0-it.gguf",
                                       "m-Q4_0_4_4.gguf",
                                       "m-Q8_0.gguf",
                                       "mmproj-F16.gguf",
                                       "m-mmproj-F32.gguf",
                                       "imatrix-Q8_0.gguf",
                                       "mtp-m-Q8_0.gguf",
                                       "MTP/m-Q8_0.gguf",
                                       "m-draft-Q8_0.gguf",
                                       "eagle3-m-Q8_0.gguf",
                                       "Q6_K/m-00001-of-00002.gguf",
                                       "Q6_K/m-00002-of-00002.gguf",
                                       "m-q2_k.gguf",
                                       "m-q2_k-00001-of-00002.gguf",
                                       "m-q2_k-00002-of-00002.gguf",
                                       "a-Q5_0.gguf",
                                       "b-Q5_0.gguf",
                                       "m-Q5_1.txt"};
  for (const auto& [tag, path] : {std::pair("Q4_K", "m-Q4_K.gguf"),
                                  {"q4_k_m", "m-Q4_K_M.gguf"},
                                  {"UD-Q4_K_M", "m-UD-Q4_K_M.gguf"},
                                  {"Q4_K_XL", "m-UD-Q4_K_XL.gguf"},
                                  {"ud-q4_k_xl", "m-UD-Q4_K_XL.gguf"},
                                  {"Q4_XS", ""},
                                  {"F16", "m.f16.gguf"},
                                  {"bf16", "m-BF16.gguf"},
                                  {"F32", ""},
                                  {"Q4_0", "m_q4_0-it.gguf"},
                                  {"Q8_0", "m-Q8_0.gguf"},
                                  {"Q6_K", "Q6_K/m-00001-of-00002.gguf"},
                                  {"Q2_K", "m-q2_k.gguf"},
                                  {"Q5_0", "a-Q5_0.gguf b-Q5_0.gguf"},
                                  {"b-Q5_0", "b-Q5_0.gguf"},
                                  {"a-Q5_0.gguf", "a-Q5_0.gguf"},
                                  {"Q5_1", ""},
                                  {"Q4", ""},
                                  {"00002", ""}}) {
    BOOST_TEST_INFO(tag);
    BOOST_TEST(chosen_among(paths, tag) == path);
  }
  BOOST_TEST(chosen_among({"m-MTP-Q8_0.gguf", "mtp-m-Q8_0.gguf"}, "Q8_0", "org/m-MTP-GGUF") ==
             "m-MTP-Q8_0.gguf");
}

BOOST_AUTO_TEST_CASE(a_tag_fetches_that_model_alone_which_is_then_used_without_a_request) {
  const Model split = open_model("hf:org/tiny:q4_k_m");
  BOOST_TEST(split.folder == snapshot() / "Q4_K_M/tiny-Q4_K_M-00001-of-00003.gguf");
  BOOST_TEST(split.graph.checkpoint == fmt::format("hf:org/tiny:q4_k_m@{}", first_commit));
  for (const auto& file : files)
    BOOST_TEST(arrived(file.first) == file.first.starts_with("Q4_K_M"), file.first);
  BOOST_TEST(open_model("hf:org/tiny:Q8_0").folder == snapshot() / "tiny-Q8_0.gguf");

  requests();
  write_graph(split.graph, home.path() / "graph.json");
  for (const std::string& again : {std::string("hf:org/tiny:q4_k_m"), std::string("hf:org/tiny@main:q4_k_m"),
                                   split.graph.checkpoint, (home.path() / "graph.json").string()}) {
    BOOST_TEST((open_model(again).graph == split.graph));
  }
  BOOST_TEST(requests() == "");
  BOOST_TEST(notices == "");
}

BOOST_AUTO_TEST_CASE(a_tag_goes_with_a_revision) {
  open_model("hf:org/tiny:Q8_0@v2");
  BOOST_TEST(server.take_requests().front().path.starts_with("/org/tiny/resolve/v2/"));
  BOOST_TEST(content_of(repository() / "refs/v2") == first_commit);
  for (const char* name : {"hf:org/tiny:", "hf:org/tiny:a:b", "hf:org/tiny:../a", "hf:org/tiny/a.gguf:Q8_0"})
    BOOST_TEST(fails_with("expected hf:ORG/NAME", [&] { open_model(name); }));
}

BOOST_AUTO_TEST_CASE(offline_a_tag_finds_what_another_program_cached) {
  cache_file("tiny-Q8_0.gguf", whole);
  const ScopedEnv offline("HF_HUB_OFFLINE", "1");
  BOOST_TEST(open_model("hf:org/tiny:Q8_0").folder == snapshot() / "tiny-Q8_0.gguf");
  BOOST_TEST(fails_with("HF_HUB_OFFLINE is set", [] { open_model("hf:org/tiny:Q4_K_M"); }));
  BOOST_TEST(fails_with("tiny-Q8_0.gguf", open_tiny));
  BOOST_TEST(requests() == "");
}

BOOST_AUTO_TEST_CASE(without_one_match_the_error_lists_the_models_with_their_sizes) {
  const std::string lines =
      "\n    22.1 kB  Q4_K_M/tiny-Q4_K_M-00001-of-00003.gguf\n    23.8 kB  tiny-Q8_0.gguf";
  BOOST_TEST(fails_with("hf:org/tiny:Q4_K_M:" + lines, open_tiny));
  BOOST_TEST(
      fails_with("no file has the tag Q5_0; there are:" + lines, [] { open_model("hf:org/tiny:Q5_0"); }));
  clear_cache();
  files["config.json"] = R"({"model_type": "llama"})";
  BOOST_TEST(fails_with(lines, open_tiny));
  clear_cache();
  files["other-Q8_0.gguf"] = whole;
  BOOST_TEST(fails_with("FILE.gguf:\n    23.8 kB  other-Q8_0.gguf\n    23.8 kB  tiny-Q8_0.gguf",
                        [] { open_model("hf:org/tiny:Q8_0"); }));
  BOOST_TEST(downloads() == "");
  clear_cache();
  publish("llama");
  BOOST_TEST(fails_with("it holds no GGUF model", [] { open_model("hf:org/tiny:Q8_0"); }));
}

BOOST_AUTO_TEST_CASE(a_mirror_may_lack_ranges_or_the_hubs_404_but_a_tag_needs_a_listing) {
  store_resumes = false;
  alter_hub = [](const Request&, Reply& reply) {
    if (reply.status == 404) reply.headers.clear();
  };
  open_model("hf:org/tiny:Q8_0");
  BOOST_TEST(arrived("tiny-Q8_0.gguf"));
  clear_cache();
  lists_files = false;
  BOOST_TEST(fails_with("does not list the files", [] { open_model("hf:org/tiny:Q8_0"); }));
  files["tiny-Q8_0.gguf"] = with_replaced(whole, "llama", "mamba");
  downloads();
  BOOST_TEST(fails_with("\"mamba\" is not supported", [] { open_model("hf:org/tiny/tiny-Q8_0.gguf"); }));
  BOOST_TEST(has_only_peeked());
}

BOOST_AUTO_TEST_CASE(an_unsupported_file_is_refused_by_its_header) {
  std::string of_other_type = whole;
  // After a tensor's name come the number of its axes, its two extents and its type.
  constexpr std::string_view tensor = "token_embd.weight";
  of_other_type.replace(whole.find(tensor) + tensor.size() + 4 + 16, 4, gguf_bytes::bytes_of<uint32_t>(34));
  for (const auto& [content, message] :
       {std::pair(with_replaced(whole, "llama", "mamba"), "Q8_0: tiny-Q8_0.gguf: the architecture \"mamba\""),
        {with_replaced(whole, "rope.freq_base", "rope.freq_bass"), "rope.freq_bass"},
        {with_replaced(whole, "blk.0.ffn_up", "blk.0.ffn_on"), "ffn_up"},
        {of_other_type, "is TQ1_0"}}) {
    clear_cache();
    files["tiny-Q8_0.gguf"] = content;
    BOOST_TEST(fails_with(message, [] { open_model("hf:org/tiny:Q8_0"); }));
    BOOST_TEST(has_only_peeked());
  }
}

BOOST_AUTO_TEST_CASE(commands_refuse_a_file_that_they_cannot_use_before_its_download) {
  const std::string text = home.write("book.txt", "Some words.");
  BOOST_TEST(contains(run({program("ckrun"), "hf:org/tiny:Q8_0", "--prompt", "Hello"}).err,
                      "it holds no tokenizer"));
  BOOST_TEST(contains(
      run({program("cktrain"), "hf:org/tiny:Q8_0", "--data", text, "--out", home.path() / "out"}).err,
      "a GGUF file cannot be trained"));
  BOOST_TEST(has_only_peeked());
  const Outcome with_ids =
      run({program("ckrun"), "hf:org/tiny:Q8_0", "--tokens", "1,2", "-n", "1", "--threads", "1"});
  BOOST_TEST(with_ids.code == 0, with_ids.err);
}

// This fails if a family's graph comes to depend on values that the preview leaves out.
BOOST_AUTO_TEST_CASE(the_preview_of_each_familys_file_gives_the_graph_of_the_whole_file) {
  int count = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(fixture(""))) {
    if (entry.path().filename() != "model.gguf") continue;
    BOOST_TEST_INFO_SCOPE(entry.path());
    clear_cache();
    files = {{"m-F32.gguf", content_of(entry)}};
    const Graph expected = open_model(entry.path()).graph;
    const auto compare = [&](const fs::path& file) {
      Graph previewed = open_model(file).graph;
      previewed.checkpoint = expected.checkpoint;
      BOOST_TEST((previewed == expected));
      ++count;
    };
    fetch_snapshot("hf:org/tiny:F32", HubFiles::with_weights, {.gguf = compare});
  }
  BOOST_TEST(count > 10);
}

BOOST_AUTO_TEST_CASE(all_files_together_must_fit_on_the_disk) {
  const size_t half = fs::space(home.path()).available / 2;
  for (const auto& file : files) listed_sizes[file.first] = half;
  BOOST_TEST(fails_with("the download needs", [] { open_model("hf:org/tiny:Q4_K_M"); }));
  clear_cache();
  publish("llama_sharded");
  for (const auto& file : files) {
    if (file.first.starts_with("model-")) listed_sizes[file.first] = half + half / 2;
  }
  BOOST_TEST(fails_with("the download needs", open_tiny));
  BOOST_TEST(downloads() == "");
}

BOOST_AUTO_TEST_CASE(a_model_that_is_too_large_for_memory_is_not_downloaded) {
  publish("llama");
  files["config.json"] = giant_config;
  listed_sizes["model.safetensors"] = size_t{1} << 50;
  BOOST_TEST(fails_with("281.5 TB of weights", open_tiny));
  BOOST_TEST(fails_with("140.7 TB of weights", [] { open_model(tiny, {.dtype = DType::bf16}); }));
  BOOST_TEST(fails_with("39.6 TB of weights", [] { open_model(tiny, {.dtype = DType::q4_0}); }));
  BOOST_TEST(
      fails_with("281.5 TB of weights", [&] { open_model(snapshot() / "config.json", {.weights = tiny}); }));
  clear_cache();
  listed_sizes["model.safetensors"] = 100'000'000'000'000;
  BOOST_TEST(fails_with("100.0 TB of weights", open_tiny));
  BOOST_TEST(downloads() == "");
}

BOOST_AUTO_TEST_CASE(a_table_that_is_only_looked_up_needs_no_memory) {
  Graph graph = open_model(fixture("models/llama/config.json"), {.without_weights = true}).graph;
  const auto lookup = std::ranges::find(graph.nodes, "embedding", &Node::op);
  BOOST_TEST_REQUIRE((lookup != graph.nodes.end()));
  graph.dimensions["many"] = 1 << 30;
  graph.dimensions["wide"] = 1 << 16;
  graph.buffers.push_back({.name = "large", .role = Role::weight, .shape = {{"many"}, {"wide"}}});
  BOOST_TEST(fails_with("281.5 TB of weights", [&] { check_that_weights_fit(graph, {}); }));
  std::ranges::find(lookup->bindings, "table", &Binding::arg)->buffer = "large";
  BOOST_CHECK_NO_THROW(check_that_weights_fit(graph, {}));
}

BOOST_AUTO_TEST_CASE(other_forms_of_the_same_weights_are_left_alone) {
  const std::vector<std::string> others{
      "consolidated.safetensors", "params.json",     "tekken.json",   "original/model.safetensors",
      "original/config.json",     "metal/model.bin", "tiny-Q8_0.gguf"};
  for (const char* model : {"llama", "llama_sharded"}) {
    clear_cache();
    publish(model);
    for (const std::string& file : others) files[file] = file;
    files["processor_config.json"] = "{}";
    open_tiny();
    BOOST_TEST(arrived("processor_config.json"));
    for (const std::string& file : others) BOOST_TEST(!fs::exists(snapshot() / file), file);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
