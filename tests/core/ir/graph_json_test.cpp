#include "ir/graph_json.hpp"

#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"

namespace ck::test {
namespace {

Graph load(const fs::path& file) { return read_graph(Json::load(file), file); }

// gated_mlp()'s file, with the first `from` replaced.
fs::path edited(const TempDir& dir, std::string_view from, std::string_view to) {
  write_graph(gated_mlp(), dir.path() / "g.json");
  std::string text = content_of(dir.path() / "g.json");
  return dir.write("g.json", text.replace(text.find(from), from.size(), to));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(graph_json)

BOOST_AUTO_TEST_CASE(every_field_comes_back) {
  Graph graph = gated_mlp();
  graph.notes = {"quotes \" and \\ and \n and é"};
  graph.checkpoint = "hf:org/name@abc";
  graph.adapter = "hf:org/tuned@def";
  graph.meta = {{"family", "x"},
                {"flag", true},
                {"count", int64_t{3}},
                {"whole", 2.0},
                {"list", std::vector{1.5, 2.0}}};
  graph.mode = Mode::decode;
  graph.buffers.push_back({"b",
                           4,
                           Role::weight,
                           DType::bf16,
                           {{"width", 3, 7}},
                           "",
                           "flag",
                           Source{.tensor = "t{}",
                                  .pieces = 3,
                                  .transpose = true,
                                  .first_row = 2,
                                  .total_rows = 11,
                                  .run_rows = 2,
                                  .run_stride = 5,
                                  .transform = Transform::minus_exp,
                                  .row_axis = 0,
                                  .adapter = true,
                                  .scale = 0.1}});
  graph.buffers.push_back({.name = "alias", .alias_of = "b"});
  graph.nodes.push_back({"node", 4, "op", {}, {}, "decode_only", fused_flag, "backend.kernel"});
  const TempDir dir;
  write_graph(graph, dir.path() / "g.json");
  BOOST_TEST((load(dir.path() / "g.json") == graph));
}

BOOST_AUTO_TEST_CASE(a_checkpoint_beside_the_graph_moves_with_it) {
  const TempDir dir;
  const fs::path root = fs::canonical(dir.path());
  fs::create_directory(root / "old");
  Graph graph = gated_mlp();
  graph.checkpoint = root / "old/weights";
  graph.adapter = root / "old/tuned";
  write_graph(graph, root / "old/g.json");
  fs::rename(root / "old", root / "new");
  BOOST_TEST(load(root / "new/g.json").checkpoint == (root / "new/weights").string());
  BOOST_TEST(load(root / "new/g.json").adapter == (root / "new/tuned").string());
}

BOOST_AUTO_TEST_CASE(faults_are_named_with_their_place) {
  const char* const faults[][3] = {
      {R"("version": 2)", R"("version": 9)", "g.json: version: this release reads version 2"},
      {R"("revision": 2)", R"("revision": 3)", "revision: the file is from a newer ckernel"},
      {R"("revision": 2)", R"("revision": null)", "revision"},
      {R"("attrs")", R"("atrs")", "nodes[0].atrs: unknown key"},
      {R"("buffers")", R"("lowering": {"mode": "decode", "tokens": 2}, "buffers")",
       "lowering.tokens: unknown key"},
      {R"("fp32")", R"("q9")", "buffers[0].dtype: unknown dtype \"q9\""},
      {R"("role": "input")", R"("role": "in")", "buffers[0].role: unknown role"},
      {R"("scope": "global")", R"("scope": "layer")", "buffers[0].scope: expected"},
      {R"("role": "weight")", R"("role": "weight", "source": {"tensor": "t", "adapter": true})",
       "source: it is in an adapter, but the graph names none"},
      {R"("role": "weight")", R"("role": "weight", "source": {"tensor": "t", "scale": 2})",
       "source.scale: only an adapter's tensor"},
      {R"("value": 37)", R"("value": 0)", "dimensions[0].value: 0 is outside the range"},
      {R"("name": "inner")", R"("name": "width")", "declared twice"},
      {R"("dim": "tokens")", R"("dim": "tokens", "div": 0)", "buffers[0].shape[0].div: 0 is outside"},
  };
  const TempDir dir;
  for (const auto& fault : faults)
    BOOST_TEST(fails_with(fault[2], [&] { load(edited(dir, fault[0], fault[1])); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
