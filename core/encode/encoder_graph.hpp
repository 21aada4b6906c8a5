// What a graph must be to encode texts, and how they become its inputs.
#pragma once

#include <span>
#include <string_view>

#include "encode/encoder_input.hpp"
#include "ir/encoder_names.hpp"
#include "ops/registry.hpp"

namespace ck {

/// The output `embeddings`, or else `scores`. Fails unless the graph has an encoder's inputs and outputs.
const Buffer& result_of(const Graph& graph);
/// Whether `l2_normalize` writes the result.
bool has_unit_results(const Graph& graph);
/// The rows of the smallest table in which this input is looked up.
int64_t table_rows_for(const Graph& graph, std::string_view input);

/// A form of a valid graph with the result as its only output. If that comes from one row of each text, the
/// last layer computes no others.
Graph result_form(Graph graph, const OpRegistry& ops);

/// Where the inputs of a step go. One that the graph lacks is empty.
struct StepInputs {
  std::span<int32_t> tokens;
  std::span<int32_t> positions;
  std::span<int32_t> types;
  std::span<int32_t> spans;

  /// Lays the texts side by side. Each row after them is a text of its own, and each further span is empty.
  void fill(std::span<const EncoderInput* const> texts) const;
};

/// The inputs of a step of this text alone.
ByName<Tensor> input_tensors(const Graph& graph, const EncoderInput& text);

}  // namespace ck
