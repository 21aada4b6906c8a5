#include "formats/safetensors.hpp"
#include "helpers/commands.hpp"
#include "helpers/tensors.hpp"

namespace ck::test {

BOOST_AUTO_TEST_CASE(an_einsum_is_written_run_and_explained) {
  const TempDir dir;
  const std::string graph = dir.path() / "graph.json";
  const std::string inputs = dir.path() / "in.safetensors";
  const std::string outputs = dir.path() / "out.safetensors";
  BOOST_TEST_REQUIRE(exits_with(0, "", {"ckgraph", "einsum", "ab,b,,a->", "--dims", "a=2,b=3", "-o", graph}));
  write_tensors(inputs, {{"in0", tensor_of({1, 2, 3, 4, 5, 6}, {2, 3})},
                         {"in1", tensor_of({1, 0, 2}, {3})},
                         {"in2", tensor_of({0.5}, {})},
                         {"in3", tensor_of({10, 1}, {2})}});
  const Json result = call_for_json({"ckrun", graph, "--inputs", inputs, "--outputs", outputs, "--explain"});
  const Tensor out = read_tensors(outputs).at("out");
  BOOST_TEST((out.shape.empty() && out.bytes == tensor_of({43}, {}).bytes));
  for (const char* pass : {"before the passes: ", "after fuse: ", "after split: ",
                           "after identify primitives: ", "after create shared loops: "}) {
    BOOST_TEST(contains(result.at("explain").dump(), pass));
  }
  BOOST_TEST(exits_with(2, "--inputs FILE with its inputs: in0, in1, in2, in3", {"ckrun", graph}));
  BOOST_TEST(
      exits_with(1, "einsum 'a...': an ellipsis", {"ckgraph", "einsum", "a...", "--dims=a=2", "-o", graph}));
}

BOOST_AUTO_TEST_CASE(ckbench_times_an_einsum) {
  const Json result =
      call_for_json({"ckbench", "einsum", "[0,1],[1,2]->[2,0]", "--dims=9,8,7", "--seconds=0"});
  BOOST_TEST(result.at("cases").items().at(0).at("gflops").number() > 0);
}

}  // namespace ck::test
