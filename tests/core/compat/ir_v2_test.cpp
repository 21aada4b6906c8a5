// The seven functions of <ckernel_ir_v2.h>.
#include <cmath>
#include <cstring>
#include <random>

#include <boost/json/serialize.hpp>

#include "dialect.hpp"

namespace ck::test {
namespace {

// No size is a multiple of 16.
constexpr CKModelConfig odd{3, 40, 50, 4, 2, 99, 70, 1e-6F, 5e5F};
constexpr CKModelConfig even{2, 64, 256, 2, 1, 99, 64, 1e-5F, 1e4F};

std::string text_at(const json::value& value, const char* pointer) {
  return json::serialize(value.at_pointer(pointer));
}

int parse(const json::value& file, CKIRV2Graph& graph) {
  const TempDir dir;
  return ck_ir_v2_parse_json(save_json(dir, file).c_str(), &graph);
}

int apply(const char* meta, CKIRV2Graph& graph) {
  const TempDir dir;
  return ck_ir_v2_apply_meta(dir.write("meta.json", meta).c_str(), &graph);
}

void replace(char*& text, const char* with) { std::free(std::exchange(text, strdup(with))); }

/// Every buffer gets `bytes`.
json::value lowered(const CKIRV2Graph& graph, const char* mode, int tokens, size_t bytes = 1 << 20) {
  std::vector<CKMemSpan> spans(graph.num_buffers, {0, CK_MEM_ARENA_GRADS, 128, bytes});
  const CKMemPlan plan{spans.data(), graph.num_buffers, {1, 2, size_t{3} << 40}, 64};
  const TempDir dir;
  const fs::path file = dir.path() / "g.json";
  BOOST_REQUIRE(ck_ir_v2_serialize_json_with_plan(&graph, &plan, mode, tokens, tokens < 0 ? -1 : 70,
                                                  file.c_str()) == 0);
  return load_json(file);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(ir_v2)

BOOST_AUTO_TEST_CASE(a_decoder_has_the_documented_content) {
  OwnedGraph graph(odd);
  BOOST_TEST((graph.num_buffers == 77 && graph.num_nodes == 33 && graph.nodes[32].layer == 2));
  BOOST_TEST(graph.nodes[1].bindings[1].buffer == 22);
  BOOST_TEST(graph.buffer("wq").shape[3].dim == CK_DIM_END);
  const char* const expected[][2] = {
      {"/meta", R"({"has_pos_emb":true,"tie_word_embeddings":null,"fused_qkv":null,"gated_mlp":null})"},
      {"/config/rope_theta", "500000"},
      {"/dimensions/7", R"({"id":7,"name":"aligned_ctx","value":80})"},
      {"/buffers/3/resolved_shape", "[70,5]"},
      {"/buffers/10/alias_of", R"("token_emb")"},
      {"/buffers/22/resolved_shape", "[4,16,48]"},
      {"/buffers/41/resolved_shape", "[128,48]"},
      {"/buffers/76/name", R"("d_ln1_gamma")"},
      {"/nodes/13/condition", R"("rope_theta>0")"},
  };
  const json::value file = graph.written();
  for (const auto& [pointer, text] : expected) BOOST_TEST(text_at(file, pointer) == text);

  ck_ir_v2_free(&graph);
  BOOST_TEST((graph.buffers == nullptr && graph.num_nodes == 0 && graph.config.num_layers == 0));
  ck_ir_v2_free(nullptr);
}

BOOST_AUTO_TEST_CASE(any_graph_comes_back_from_its_file_in_any_key_order) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 8; ++trial) {
    const auto up_to = [&](int most) { return static_cast<int>(1 + random() % most); };
    const int heads = up_to(8);
    const CKModelConfig config{up_to(3),
                               heads * up_to(40),
                               up_to(999),
                               heads,
                               up_to(heads),
                               up_to(9999),
                               up_to(1 << 30),
                               std::ldexp(static_cast<float>(random()), -50),
                               static_cast<float>(random()) / 7};
    const OwnedGraph graph(config);
    replace(graph.buffers[2].name, "a \"name\"\\\n\u00e9");
    const json::value file = trial % 2 == 0 ? graph.written() : graph.written_backward();
    OwnedGraph again;
    BOOST_REQUIRE(parse(reordered(file), again) == 0);
    BOOST_TEST((again.written() == file));
    BOOST_TEST(
        (again.config.rms_norm_eps == config.rms_norm_eps && again.config.rope_theta == config.rope_theta));
    BOOST_TEST(again.buffers[2].name == graph.buffers[2].name);
  }
}

BOOST_AUTO_TEST_CASE(the_other_spellings_of_a_file_are_read) {
  const json::value file = OwnedGraph(odd).written();
  for (const Edit& edit :
       std::initializer_list<Edit>{{"/buffers/5/shape/0", R"({"dim": 2})"},
                                   {"/buffers/5/shape/0", R"({"dim_id": 2, "mult": 0, "div": -1})"},
                                   {"/buffers/22/shape", "null"},
                                   {"/buffers/21/optional", "true"},
                                   {"/nodes/0/kernel", "null"},
                                   {"/config/hidden_size", "4e1"},
                                   {"/notes", R"(["\"num_layers\": 9, \"buffers\": []"])"},
                                   {"/meta", "null"}}) {
    OwnedGraph graph;
    BOOST_TEST((parse(edited(file, edit), graph) == 0 && graph.written() == file), edit.pointer);
  }
}

BOOST_AUTO_TEST_CASE(a_bad_file_is_refused_and_changes_nothing) {
  OwnedGraph graph(odd);
  const json::value file = graph.written();
  const auto list_of = [&](const char* pointer, size_t count) {
    return json::serialize(json::array(count, file.at_pointer(pointer)));
  };
  const std::string axes = list_of("/buffers/0/shape/0", 5);
  const std::string bindings = list_of("/nodes/0/bindings/0", 25);
  const Edit faults[] = {
      {"/version", "9"},
      {"/revision", "1"},
      {"/config/num_attention_heads", "0"},
      {"/config/num_layers", "2"},
      {"/config/hidden_size", "null"},
      {"/config/rope_theta", "1e39"},
      {"/buffers/0/dtype", R"("unknown")"},
      {"/buffers/0/dtype", R"("q8_0")"},
      {"/buffers/0/role", R"("wieght")"},
      {"/buffers/0/shape", axes.c_str()},
      {"/buffers/0/shape/0/dim", R"("depth")"},
      {"/buffers/0/alias_of", R"("logits")"},
      {"/buffers/1/name", R"("token_emb")"},
      {"/nodes/0/layer", "-1"},
      {"/nodes/0/op", R"("a\u0000b")"},
      {"/nodes/0/bindings", bindings.c_str()},
      {"/nodes/0/bindings/0/buffer", R"("nowhere")"},
  };
  for (const Edit& fault : faults) BOOST_TEST(parse(edited(file, fault), graph) == -1, fault.pointer);
  BOOST_TEST(ck_ir_v2_parse_json(TempDir().path().c_str(), &graph) == -1);
  BOOST_TEST((graph.written() == file));
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused) {
  const TempDir dir;
  const std::string path = dir.path() / "g.json";
  OwnedGraph graph(odd);
  OwnedGraph empty;
  const CKModelConfig no_heads{2, 64, 64};
  const CKMemPlan no_spans{};
  const int results[] = {
      ck_ir_v2_build_decoder(nullptr, &empty),
      ck_ir_v2_build_decoder(&odd, nullptr),
      ck_ir_v2_build_decoder(&no_heads, &empty),
      ck_ir_v2_build_decoder_backward(nullptr, &empty),
      ck_ir_v2_build_decoder_backward(&graph, &graph),
      ck_ir_v2_parse_json(nullptr, &empty),
      ck_ir_v2_apply_meta(nullptr, &graph),
      ck_ir_v2_serialize_json(&empty, path.c_str()),
      ck_ir_v2_serialize_json(&graph, nullptr),
      ck_ir_v2_serialize_json(&graph, (dir.path() / "no/folder.json").c_str()),
      ck_ir_v2_serialize_json(&graph, "/dev/full"),
      ck_ir_v2_serialize_json_with_plan(&graph, &no_spans, "decode", 1, 70, path.c_str()),
  };
  for (const int& result : results) BOOST_TEST(result == -1, "call " << &result - results);

  const std::function<void(CKIRV2Graph&)> damages[] = {
      [](CKIRV2Graph& g) { g.nodes[0].bindings[0].buffer = 77; },
      [](CKIRV2Graph& g) { g.nodes[0].n_bindings = 25; },
      [](CKIRV2Graph& g) { g.buffers[0].dtype = CK_DT_COUNT; },
      [](CKIRV2Graph& g) { replace(g.nodes[0].op, "\xFF"); },
  };
  for (const auto& damage : damages) {
    OwnedGraph damaged(odd);
    damage(damaged);
    BOOST_TEST(ck_ir_v2_serialize_json(&damaged, path.c_str()) == -1);
  }
  BOOST_TEST(fs::is_empty(dir.path()));
}

BOOST_AUTO_TEST_CASE(a_meta_file_sets_flags_and_dtypes) {
  OwnedGraph graph(even);
  const CKIRV2Buffer& head = graph.buffer("lm_head_weight");
  BOOST_TEST(apply(R"({"has_pos_emb": false, "gated_mlp": true, "fused_qkv": null,
                       "weight_dtypes": {"token_emb": "q8_0", "w2": "q5_k", "other": "x"}})",
                   graph) == 0);
  BOOST_TEST((head.dtype == CK_DT_Q8_0 && graph.buffer("w2").dtype == CK_DT_Q5_K));
  BOOST_TEST(apply(R"({"tie_word_embeddings": false, "weight_dtypes": {"lm_head_weight": "bf16"}})", graph) ==
             0);
  BOOST_TEST((head.alias_of == nullptr && head.dtype == CK_DT_BF16));

  const json::value file = graph.written();
  BOOST_TEST(text_at(file, "/meta") ==
             R"({"has_pos_emb":false,"tie_word_embeddings":false,"fused_qkv":null,"gated_mlp":true})");
  BOOST_TEST(text_at(graph.written_backward(), "/meta") == text_at(file, "/meta"));
  for (const char* bad : {R"({"fused_qkv": true, "weight_dtypes": {"wq": "q4_k"}})",
                          R"({"weight_dtypes": {"wq": "q3_k"}})", "[]", "{"}) {
    BOOST_TEST((apply(bad, graph) == -1 && graph.written() == file), bad);
  }
  BOOST_TEST((apply(R"({"tie_word_embeddings": true})", graph) == 0 && head.dtype == CK_DT_Q8_0));
  BOOST_TEST(head.alias_of == "token_emb");
}

BOOST_AUTO_TEST_CASE(a_plan_makes_a_lowered_file) {
  OwnedGraph graph(odd);
  const json::value decode = lowered(graph, "decode", 1);
  const char* const expected[][2] = {
      {"/lowering", R"({"mode":"decode","training":false,"tokens":1,"base_context_window":70})"},
      {"/memory_plan/total_bytes", R"({"weights":1,"activations":2,"grads":3298534883328})"},
      {"/memory_plan/buffers/1",
       R"({"name":"pos_emb","arena":"grads","offset_bytes":128,"size_bytes":1048576,"enabled":true})"},
      {"/buffers/1/resolved_shape", "[70,48]"},
      {"/buffers/2/resolved_shape", "[1,48]"},
      {"/buffers/3/resolved_shape", "[70,5]"},
      {"/nodes/32/flags", "2"},
  };
  for (const auto& [pointer, text] : expected) BOOST_TEST(text_at(decode, pointer) == text);
  BOOST_TEST(text_at(lowered(graph, "decode", 1, 192), "/buffers/1/resolved_shape") == "[1,48]");
  BOOST_TEST(text_at(lowered(graph, nullptr, -1), "/lowering") ==
             R"({"mode":"unknown","training":false,"tokens":70})");

  OwnedGraph again;
  BOOST_TEST((parse(lowered(graph, "backward", -1), again) == 0 && again.written() == graph.written()));

  graph.config.rope_theta = 0;
  replace(graph.nodes[0].condition, "mode == decode");
  BOOST_TEST(lowered(graph, "decode", 1).at("nodes").as_array().size() == 30);
  BOOST_TEST(lowered(graph, "prefill", -1).at("nodes").as_array().size() == 29);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
