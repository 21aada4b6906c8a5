#include "common/einsum_arguments.hpp"

#include "einsum/expression.hpp"

namespace ck::cli {

void EinsumArguments::add_to(CommandLine& line) {
  line.positional(notation);
  line.text("dims", "SIZES", sizes,
            "Each index's size, as in a=3,b=4; for a tree also 3,4 in the order of ids");
  line.dtype("dtype", dtype, bit(DType::fp32) | bit(DType::bf16),
             "Of the inputs and the output: fp32 (default) or bf16");
}

Graph EinsumArguments::graph() const {
  Graph graph = about(fmt::format("einsum '{:.200}'", notation), [&] {
    return einsum::build_graph(einsum::parse(notation, sizes.value_or("")), dtype);
  });
  graph.notes.push_back("einsum " + notation);
  return graph;
}

}  // namespace ck::cli
