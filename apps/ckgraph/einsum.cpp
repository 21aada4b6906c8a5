#include "common/einsum_arguments.hpp"
#include "graph.hpp"
#include "ir/graph_json.hpp"
#include "support/extension.hpp"

namespace ck::cli {

int graph_einsum(const Arguments& arguments) {
  CommandLine line("ckgraph einsum SPEC --dims a=3,b=4 -o FILE",
                   "Writes the graph of an einsum, with the inputs in0, in1, ... and the output out.\n"
                   "SPEC is in NumPy's notation, 'ab,bc,cd->ad', or a tree, '[0,1],[1,2]->[0,2]'.");
  EinsumArguments einsum;
  std::string output;
  einsum.add_to(line);
  line.text("output,o", "FILE", output, "The graph file to write");
  if (!line.parse(arguments)) return success;
  if (einsum.notation.empty()) throw UsageError("a SPEC is needed");
  if (output.empty()) throw UsageError("-o FILE is needed");
  check_extension(output, extension::graph);
  write_graph(einsum.graph(), output);
  return success;
}

}  // namespace ck::cli
