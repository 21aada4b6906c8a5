#include "helpers/commands.hpp"
#include "support/utf8.hpp"

namespace ck::test {
namespace {

size_t count_of(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; at += part.size()) ++count;
  return count;
}

class Reports {
 public:
  Reports() {
    dir.write("model/config.json", R"({"model_type": "llama", "num_hidden_layers": 30, "vocab_size": 50,
        "hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 48, "max_position_embeddings": 64})");
  }

  std::string path(std::string_view name) const { return dir.path() / name; }

  std::string output_of(Words words) const {
    words.insert(words.begin(), "ckgraph");
    words.insert(words.end(), {"-o", path("output")});
    BOOST_TEST_REQUIRE(exits_with(0, "", words));
    return content_of(path("output"));
  }

  /// One kernel that takes 2 seconds, at a quarter of the bandwidth and a tenth of the peak of limits().
  std::string profile(std::string_view name) const {
    return dir.write("profile.json",
                     utf8::replace_all(R"({"cpu": "@", "threads": 2, "parameters": 102416, "profile": [
        {"mode": "@", "op": "@", "kernel": "@", "weight_label": "@", "calls": 3, "seconds": 2, "gflops": 10, "gb_s": 5},
        {"mode": "@", "op": "idle", "kernel": "k", "calls": 1, "seconds": 0, "gflops": null, "gb_s": null}]})",
                                       "@", name));
  }
  std::string limits() const {
    return dir.write("limits.json", R"({"cpu": "c", "threads": 2, "fma_gflops": 100, "read_gb_s": 20})");
  }

  TempDir dir;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(report, Reports)

BOOST_AUTO_TEST_CASE(a_folder_without_weights_gives_folded_layers_kernels_and_arenas) {
  const std::string page = output_of({"show", path("model"), "--backend=scalar", "--dtype=bf16"});
  // In prefill the last layer differs, as it finishes only the last token.
  BOOST_TEST(count_of(page, "Layers 0–28 <em>×29</em>") == 1U);
  BOOST_TEST(count_of(page, "Layers 0–29 <em>×30</em>") == 1U);
  BOOST_TEST(count_of(page, "<td class=name>layers.0.attention<") == 2U);
  BOOST_TEST(count_of(page, "<td class=name>layers.1.") == 0U);
  // The caches are in fp16, for 30 layers, 64 positions and 16 columns.
  for (const char* part : {"<td>scalar<", "<b>bf16</b> [48, 16] ×2", "linear + add", "<dt>state<dd>122.9 kB",
                           "<title>layers.29.k_cache\n2.0 kB at offset 118784"}) {
    BOOST_TEST(contains(page, part));
  }
  for (const char* outside : {"<script", "src=", "href=", "url(", "@import", "nan", "inf'"}) {
    BOOST_TEST(count_of(page, outside) == 0U, outside);
  }
}

BOOST_AUTO_TEST_CASE(a_layer_that_differs_is_not_folded_away) {
  const std::string graph = output_of({"build", path("model/config.json")});
  const auto page_with = [&](std::string_view node, std::string_view from, std::string_view to) {
    std::string text = graph;
    text.replace(text.find(from, text.find(node, text.find("\"nodes\""))), from.size(), to);
    return output_of({"show", dir.write("edited.json", text)});
  };
  const std::string other_attribute = page_with("layers.7.", "silu", "relu");
  BOOST_TEST(contains(other_attribute, "Layers 0–6, 8–29 <em>×29</em>"));
  BOOST_TEST(contains(other_attribute, ">Layer 7\n"));
  BOOST_TEST(contains(page_with("layers.7.", "rope_cos", "rope_sin"), ">Layer 7\n"));
}

BOOST_AUTO_TEST_CASE(a_node_without_a_layer_is_drawn_between_the_layers_that_it_runs_between) {
  std::string graph = output_of({"build", path("model/config.json")});
  const size_t last_of_layer = graph.rfind("\"layer\": 7");
  graph.replace(last_of_layer, std::string_view("\"layer\": 7").size(), "\"layer\": null");
  // Unfused, the node keeps a row of its own.
  const size_t op = graph.find("\"add\"", graph.rfind("\"name\"", last_of_layer));
  const std::string page = output_of({"show", dir.write("edited.json", graph.replace(op, 5, "\"mul\""))});
  const size_t node = page.find(">Layer 7\n");
  BOOST_TEST(page.find("Layers 0–6 <em>") < node);
  BOOST_TEST_REQUIRE(contains(page, "Layers 8–28 <em>"));
  BOOST_TEST(node < page.find("Layers 8–28 <em>"));
}

BOOST_AUTO_TEST_CASE(an_output_is_not_named_as_another_format) {
  for (const Words& words : {Words{"ckgraph", "build", path("model"), "-o", path("x.gguf")},
                             {"ckgraph", "lower", path("model"), "--mode=decode", "-o", path("x.GGUF")},
                             {"ckgraph", "show", path("model"), "-o", path("x.pdf")},
                             {"ckrun", path("model"), "--tokens=1", "--logits", path("x.npy")}}) {
    BOOST_TEST(exits_with(1, "file is written, not .", words));
    BOOST_TEST(!fs::exists(words.back()));
  }
}

BOOST_AUTO_TEST_CASE(names_stay_text) {
  const std::string hostile = "'></title></svg><script>alert(1)</script>{0}&lt;";
  const std::string shown =
      "&#39;&gt;&lt;/title&gt;&lt;/svg&gt;&lt;script&gt;alert(1)&lt;/script&gt;{0}&amp;lt;";
  const std::string graph = output_of({"build", path("model/config.json")});
  const auto page_with = [&](const std::string& name) {
    const std::string file =
        dir.write(utf8::replace_all(name, "/", "_") + ".json",
                  utf8::replace_all(utf8::replace_all(graph, "layers.", name), "q_width", name));
    return output_of({"show", file, "--profile", profile(name), "--limits", limits()});
  };
  const std::string page = page_with(hostile);
  const std::string harmless = page_with(std::string(hostile.size(), 'a'));
  BOOST_TEST(count_of(page, shown) > 100U);
  for (const char* markup : {"<", ">", "'", "\""})
    BOOST_TEST(count_of(page, markup) == count_of(harmless, markup));
}

BOOST_AUTO_TEST_CASE(a_profile_gives_a_roofline_and_times) {
  const std::string page =
      output_of({"show", path("model"), "--profile", profile("x"), "--limits", limits()});
  for (const char* part :
       {"read bandwidth, 20.0 GB/s", "FMA peak, 100 GFLOP/s", "2000.00", "25% of the read bandwidth"}) {
    BOOST_TEST(contains(page, part));
  }
  BOOST_TEST(count_of(page, "class='point") == 1U);
  BOOST_TEST(contains(output_of({"show", path("model"), "--profile", profile("x")}), "there is no roof"));

  const Outcome run =
      call({"ckrun", path("model"), "--random-weights=1", "--tokens=1,2", "-n3", "--profile", "--json"});
  const std::string real =
      output_of({"show", path("model"), "--profile", dir.write("run.json", run.out), "--limits", limits()});
  BOOST_TEST(count_of(real, "Roofline.") == 2U);
  BOOST_TEST(exits_with(
      1, "the profile of another model, with 102416 parameters",
      {"ckgraph", "show", fixture("models/gpt2"), "--profile", path("run.json"), "-o", path("bad")}));
  BOOST_TEST(exits_with(1, "`ckrun --profile --json` writes one",
                        {"ckgraph", "show", path("model"), "--profile", limits(), "-o", path("bad")}));
}

BOOST_AUTO_TEST_CASE(quantised_products_are_held_to_the_integer_peak) {
  const std::string roof = dir.write(
      "roof.json", R"({"cpu": "c", "threads": 2, "fma_gflops": 5, "int8_gops": 25, "read_gb_s": 20})");
  const auto words = [&](const std::string& arithmetic) {
    const std::string rows = utf8::replace_all(content_of(profile("x")), R"("calls": 3)",
                                               R"("calls": 3, "arithmetic": )" + arithmetic);
    return Words{"show", path("model"), "--profile", dir.write("rows.json", rows), "--limits", roof};
  };
  const std::string page = output_of(words(R"("int8")"));
  for (const char* part : {"int8 peak, 25 GOP/s", "FMA peak, 5 GFLOP/s", "40% of the int8 peak"})
    BOOST_TEST(contains(page, part), part);
  BOOST_TEST(!contains(output_of(words(R"("bf16")")), "int8 peak"));
}

BOOST_AUTO_TEST_CASE(graphs_of_other_kinds_are_shown_too) {
  const auto page_of = [&](const Words& making) {
    return output_of({"show", dir.write("graph.json", output_of(making))});
  };
  BOOST_TEST(contains(page_of({"einsum", "ab,bc->ac", "--dims=a=3,b=4,c=5"}), "<b>fp32</b> [3, 5]"));
  const std::string backward = page_of({"lower", path("model/config.json"), "--mode=backward"});
  BOOST_TEST((count_of(backward, "<dt>grads") == 1 && count_of(backward, "Layers 0–29 ") == 2));
  const std::string decode = page_of({"lower", fixture("models/gpt2"), "--mode=decode"});
  BOOST_TEST((count_of(decode, "<section>") == 1 && count_of(decode, ">fused<") > 0));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
