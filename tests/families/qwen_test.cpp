// What Qwen3.5 and Qwen4 need beyond transformers' logits.
#include <sys/resource.h>

#include <algorithm>
#include <random>

#include "helpers/testing.hpp"
#include "ir/graph_json.hpp"
#include "model/config.hpp"
#include "model/matching.hpp"
#include "model/random_weights.hpp"
#include "models/reference.hpp"
#include "runtime/state_range.hpp"
#include "runtime/text_batch.hpp"

namespace ck::test {
namespace {

/// The config of a fixture, with other values for some of its numbers and strings.
Json qwen_config(const std::string& name, const ByName<std::string>& changes) {
  std::string text = content_of(fixture("families/" + name + "/config.json"));
  for (const auto& [key, value] : changes) {
    const size_t place = text.find('"' + key + "\": ");
    BOOST_TEST_REQUIRE(place != std::string::npos, key);
    const size_t first = place + key.size() + 4;
    text.replace(first, text.find_first_of(",\n", first) - first, value);
  }
  return Json::parse(text, "config.json");
}

const Node& node_with_op(const Graph& graph, std::string_view op) {
  const auto found = std::ranges::find(graph.nodes, op, &Node::op);
  BOOST_TEST_REQUIRE((found != graph.nodes.end()), op);
  return *found;
}

/// Steps take pieces of any length from several texts at once.
void check_texts_in_shared_steps(Engine& engine, std::mt19937& random) {
  constexpr int64_t length = 150;
  TextBatch batch(engine, {.threads = 2, .context = length, .sequences = 3});
  BOOST_TEST_REQUIRE(batch.is_paged());
  batch.load_weights();
  std::vector<CachedText> texts;
  std::vector<std::vector<int32_t>> scripts(3, std::vector<int32_t>(length));
  std::vector<std::vector<float>> logits(3);
  for (std::vector<int32_t>& script : scripts) {
    std::ranges::generate(script, [&] { return static_cast<int32_t>(random() % 12); });
    texts.push_back(batch.pages().empty_text(length));
  }
  while (std::ranges::any_of(texts, [](const CachedText& text) { return text.length() < length; })) {
    std::vector<TextBatch::Piece> pieces;
    int64_t rows = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      const auto wanted = static_cast<int64_t>(random() % 2 == 0 ? 1 : 1 + random() % 20);
      const int64_t count = std::min(length - texts[i].length(), wanted);
      if (count == 0) continue;
      BOOST_TEST_REQUIRE(batch.pages().make_room(texts[i], count));
      pieces.push_back({&texts[i], std::span(scripts[i]).subspan(texts[i].length(), count)});
      rows += count;
    }
    auto next = batch.run(pieces, rows).value().begin();
    for (const TextBatch::Piece& piece : pieces) {
      const int64_t count = std::ssize(piece.tokens) * batch.vocab();
      std::copy_n(next, count, std::back_inserter(logits[piece.text - texts.data()]));
      next += count;
    }
  }
  for (size_t i = 0; i < texts.size(); ++i) {
    Sequence alone(engine, {.threads = 1, .context = length});
    BOOST_TEST((all_logits(alone, scripts[i]) == logits[i]), "text " << i);
  }
}

int64_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(qwen)

BOOST_AUTO_TEST_CASE(a_gguf_file_has_its_value_heads_reordered_and_its_rates_worked_out) {
  for (const bool is_gguf : {false, true}) {
    const Graph graph =
        open_model(fixture(is_gguf ? "families/qwen3_5/model.gguf" : "families/qwen3_5")).graph;
    const Node& delta = node_with_op(graph, "gated_delta");
    BOOST_TEST(std::get<std::string>(delta.attrs.at("key_order")) == (is_gguf ? "tiled" : "grouped"));
    BOOST_TEST((BufferIndex(graph).at(delta.bound("rate")).source->transform ==
                (is_gguf ? Transform::none : Transform::minus_exp)));
  }
}

BOOST_AUTO_TEST_CASE(the_layer_that_predicts_a_further_token_is_left_out_whether_it_is_stored_or_not) {
  for (const char* name : {"model.gguf", "unfused.gguf", "ollama.gguf"}) {
    const Graph graph = open_model(fixture("families/qwen3_5") / name).graph;
    BOOST_TEST(std::get<int64_t>(graph.config.at("num_layers")) == 3, name);
  }
}

BOOST_AUTO_TEST_CASE(sizes_that_do_not_fit_are_refused) {
  const std::vector<std::pair<ByName<std::string>, std::string>> faults{
      {{{"linear_num_value_heads", "5"}}, "2 key heads do not divide its 5 value heads"},
      {{{"linear_num_value_heads", "16777216"}}, "columns in all; the limit is"},
      {{{"hc_count", "1"}}, "1 residual streams"},
      {{{"indexer_budget", "13"}}, "not whole blocks of 4"},
      {{{"indexer_head_dim", "4"}}, "6 columns of a head turn"},
      {{{"indexer_kv_heads", "2"}}, "indexer_kv_heads: must be 1"},
      {{{"output_gate_type", "\"relu\""}}, "silu or sigmoid"},
      {{{"ngram_size", "1"}}, "0 equal heads"},
      {{{"ple_embed_dim", "21"}}, "4 equal heads"},
      {{{"heads_per_ngram", "1000"}, {"ple_embed_dim", "2000"}}, "the limit is 1024"},
      {{{"ngram_vocab_size_base", "2000000000"}}, "rows; the limit is"},
      {{{"eos_token_id", "null"}}, "eos_token_id"},
  };
  for (const auto& fault : faults) {
    const auto read = [&] { read_config(qwen_config("qwen4_exp", fault.first)); };
    BOOST_TEST(fails_with(fault.second, read));
    BOOST_TEST(fails_with("config.json", read));
  }
}

BOOST_AUTO_TEST_CASE(an_edit_of_theta_reaches_the_indexer) {
  const TempDir folder;
  Graph graph = open_model(fixture("families/qwen4")).graph;
  graph.config["rope_theta"] = 3.0;
  write_graph(graph, folder.path() / "graph.json");
  const Graph edited = open_model(folder.path() / "graph.json").graph;
  const Graph expected = build_graph(read_config(qwen_config("qwen4", {{"rope_theta", "3.0"}})));
  const auto divisors = [](const Graph& of) {
    return node_with_op(of, "indexed_attention").attrs.at("divisors");
  };
  BOOST_TEST((divisors(edited) == divisors(expected) && divisors(edited) != divisors(graph)));
}

BOOST_AUTO_TEST_CASE(texts_that_share_steps_get_the_bits_that_they_get_alone) {
  std::mt19937 random(1);
  const std::vector<std::pair<std::string, DType>> kinds{
      {"qwen3_5_moe", DType::fp16}, {"qwen4_exp", DType::fp32}, {"qwen4_exp", DType::q8_0}};
  for (const auto& [name, cache] : kinds) {
    BOOST_TEST_INFO_SCOPE(name << " with a cache of " << name_of(cache));
    ByName<std::string> changes{{"head_dim", "32"}, {"max_position_embeddings", "256"}};
    if (name == "qwen4_exp") changes.insert({{"indexer_head_dim", "16"}, {"indexer_budget", "40"}});
    const Graph graph =
        with_kv_dtype(build_graph(read_config(qwen_config(name, changes))), cache, OpRegistry());
    BackendSet backends = select_backends("auto");
    backends.only_batch_invariant = true;
    Engine engine(graph, std::make_shared<RandomWeights>(1), backends);
    check_texts_in_shared_steps(engine, random);
  }
}

BOOST_AUTO_TEST_CASE(a_table_of_twenty_gigabytes_stays_in_its_file) {
  const Decoder decoder = read_config(
      qwen_config("qwen4_exp", {{"ngram_vocab_size_base", "500000000"}, {"split_ngram_parts", "16"}}));
  const Ngrams& ngrams = decoder.layers.back().ngrams.value();
  const Shape shard{ngrams.table_rows / ngrams.shards, ngrams.head_dim};
  const int64_t shard_bytes = byte_size(DType::bf16, element_count(shard));
  BOOST_TEST_REQUIRE(shard_bytes * ngrams.shards > 20e9);
  const TempDir folder;
  const fs::path sparse = folder.write("table", "");
  fs::resize_file(sparse, shard_bytes * ngrams.shards);

  ByName<StoredTensor> tensors = list_safetensors(fixture("families/qwen4_exp/model.safetensors"));
  std::erase_if(tensors,
                [](const auto& entry) { return entry.first.find("ple_embedding") != std::string::npos; });
  const auto file = std::make_shared<const InputFile>(sparse);
  for (int64_t i = 0; i < ngrams.shards; ++i) {
    tensors[fmt::format("model.language_model.layers.2.ple.ple_embedding.ngram_embedding.shard_{}.weight",
                        i)] = {DType::bf16, "BF16", shard, file, i * shard_bytes};
  }
  const auto stored = std::make_shared<const StoredTensors>(folder.path(), std::move(tensors));

  const int64_t before = peak_resident_bytes();
  const auto engine = engine_for({.graph = build_graph(decoder, *stored), .weights = stored}, "auto");
  Sequence sequence(*engine, {.threads = 2});
  const std::vector<float> logits = all_logits(sequence, Reference(fixture("families/qwen4_exp")).prompt());
  BOOST_TEST(std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); }));
  BOOST_TEST(peak_resident_bytes() - before < 200e6);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
