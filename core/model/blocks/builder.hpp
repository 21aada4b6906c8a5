// What the blocks add their nodes with.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph.hpp"
#include "model/decoder.hpp"

namespace ck {

/// A buffer with a row for each token, and the dimensions that count its rows and columns.
struct Activation {
  std::string buffer;
  std::string rows;
  std::string width;
};

/// Where a weight lies in the checkpoint. The default is all of the part that has the node's name.
struct Slice {
  std::string part;
  /// As in `Source`.
  int64_t first_row = 0;
  int64_t total_rows = 0;
  int64_t run_rows = 0;
  int64_t run_stride = 0;
  int64_t interleaved_heads = 0;
  Transform transform = Transform::none;
  /// Their count, for a part whose name numbers its pieces.
  int64_t pieces = 0;
};

/// A node has the name of its output, and its weights have that name and ".weight" or ".bias".
class GraphBuilder {
 public:
  GraphBuilder(const Decoder& decoder, const FindTensor& stored) : decoder_(decoder), stored_(stored) {}

  const Decoder& decoder() const { return decoder_; }
  Graph& graph() { return graph_; }
  /// What is added from now on belongs to this layer, and has "layers.N." before its name.
  void enter_layer(int layer) { layer_ = layer; }
  int layer() const { return layer_; }
  static std::string name_in_layer(int layer, const std::string& name);
  /// Whether the checkpoint has the part's weight in this layer. Without a checkpoint, `usually`.
  bool stores(const std::string& part, bool usually = false) const;
  /// That tensor, or null.
  const StoredTensor* stored_tensor(const std::string& part) const;

  /// The dimension with this value: `name` for the first value that is asked for, then NAME_2 and so on,
  /// as layers may differ. `config_key` repeats the first in the config.
  std::string dimension(const std::string& name, int64_t value, const char* config_key = nullptr);
  /// The same for an entry of the config.
  ConfigRef setting(const std::string& key, const Value& value);
  /// The name of the nodes that all users of `description` share, numbered in the same way.
  std::string shared_name(const std::string& name, const void* description);
  bool has_node(const std::string& name) const;

  /// Returns its full name.
  std::string buffer(Buffer added);
  std::string weight(const std::string& node, const char* suffix, std::vector<Axis> shape,
                     const Slice& slice = {});
  /// An int32 input of the graph with an entry for each token. It is added when it is first asked for.
  const char* token_input(const char* name);
  /// `out` is the output but for its layer.
  Activation node(Activation out, const char* op, std::vector<Binding> inputs, ByName<Value> attrs = {});
  /// A node whose output has the shape of its argument "input".
  Activation unary(const std::string& name, const char* op, const Activation& input,
                   std::vector<Binding> others, ByName<Value> attrs = {});
  Activation binary(const std::string& name, const char* op, const Activation& a, const Activation& b);
  /// `input` itself for a factor of 1. The config holds the factor under `key`.
  Activation scaled(const std::string& name, const Activation& input, const char* key, double factor);
  Activation activated(const std::string& name, const Activation& input, const std::string& function);
  Activation linear(const std::string& name, const Activation& input, const std::string& width, bool bias,
                    const Slice& slice = {});
  /// The name of a product, and the dimension of its columns.
  using Product = std::pair<std::string, std::string>;
  /// Two products without bias, whose rows the checkpoint may stack in the part `both`.
  std::pair<Activation, Activation> linear_pair(const std::string& both, const Activation& input,
                                                const Product& first, const Product& second);

 private:
  const Decoder& decoder_;
  const FindTensor& stored_;
  Graph graph_;
  int layer_ = no_layer;
  ByName<const void*> shared_;
};

}  // namespace ck
