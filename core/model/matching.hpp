// Holds a decoder or a graph against the tensors that a checkpoint really has.
#pragma once

#include <string>
#include <vector>

#include "formats/stored_tensors.hpp"
#include "model/family.hpp"

namespace ck {

/// The first spelling of `name` among the tensors, or `name` itself if there is none.
StoredName find_stored(const std::string& name, Families candidates, const ByName<StoredTensor>& tensors);

/// The decoder's graph, with the checkpoint's tensor names and dtypes. Fails unless every weight is
/// stored and every stored weight is used.
Graph build_graph(Decoder decoder, const StoredTensors& checkpoint);

/// Gives the graph the checkpoint's spellings of its tensors.
void adopt_tensor_names(Graph& graph, const StoredTensors& checkpoint);

/// The stored weights of the text model that the graph does not read.
std::vector<std::string> unused_tensors(const Graph& graph, const StoredTensors& checkpoint);

/// Such as "'a' and 2 more".
std::string summarise(const std::vector<std::string>& tensors);

}  // namespace ck
