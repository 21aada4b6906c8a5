#pragma once

#include "conformance/cases/random.hpp"
#include "ir/graph.hpp"

namespace ck::test {

/// Makes one random edit, of those that a graph file can hold. Many of them leave a valid graph.
void mutate(Graph& graph, conformance::Random& random);

}  // namespace ck::test
