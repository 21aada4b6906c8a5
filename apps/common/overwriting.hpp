// Keeps a command from writing over what it reads.
#pragma once

#include <vector>

#include "ir/graph.hpp"
#include "support/extension.hpp"

namespace ck::cli {

/// The places that an opened model has come from: MODEL as it was given, its folder and its checkpoint.
std::vector<fs::path> places_of(const std::string& name, const fs::path& folder, const Graph& graph);

/// Fails if `output` is, by whatever path or link, one of the files `inputs`, or one of the weights, configs
/// and tokenizer files at `model_places`. Empty paths stand for options that were not given.
void refuse_overwriting(const fs::path& output, const std::vector<fs::path>& model_places,
                        const std::vector<fs::path>& inputs = {});

/// The same, and it fails too if the name promises another format than the one that is `written`.
void check_output(const fs::path& output, std::string_view written, const std::vector<fs::path>& model_places,
                  const std::vector<fs::path>& inputs = {});

/// Whether `output` is the graph file that MODEL names.
bool rewrites_graph(const fs::path& output, const std::string& name);

}  // namespace ck::cli
