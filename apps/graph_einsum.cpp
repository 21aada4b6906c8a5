#include "graph_einsum.hpp"

#include "einsum/expression.hpp"
#include "ir/graph_json.hpp"

namespace ck::cli {

int graph_einsum(const Arguments& arguments) {
  CommandLine line("ckgraph einsum SPEC --dims a=3,b=4 -o FILE",
                   "Writes the graph of an einsum, with the inputs in0, in1, ... and the output out.\n"
                   "SPEC is in NumPy's notation, 'ab,bc,cd->ad', or a tree, '[0,1],[1,2]->[0,2]'.");
  std::string notation;
  std::optional<std::string> sizes;
  std::string output;
  DType dtype = DType::fp32;
  const auto take_dtype = [&](const std::string& given) {
    const std::optional<DType> parsed = parse_dtype(given);
    if (parsed != DType::fp32 && parsed != DType::bf16) fail("expected fp32 or bf16, found \"{}\"", given);
    dtype = *parsed;
  };
  line.positional(notation);
  line.text("dims", "SIZES", sizes,
            "Each index's size, as in a=3,b=4; for a tree also 3,4 in the order of ids");
  line.option("dtype", "D", take_dtype, "Of the inputs and the output: fp32 (default) or bf16");
  line.text("output,o", "FILE", output, "The graph file to write");
  if (!line.parse(arguments)) return success;
  if (notation.empty()) throw UsageError("a SPEC is needed");
  if (output.empty()) throw UsageError("-o FILE is needed");

  Graph graph = about(fmt::format("einsum '{:.200}'", notation), [&] {
    return einsum::build_graph(einsum::parse(notation, sizes.value_or("")), dtype);
  });
  graph.notes.push_back("einsum " + notation);
  write_graph(graph, output);
  return success;
}

}  // namespace ck::cli
