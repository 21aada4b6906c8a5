// The IR v2 graph in memory. docs/ir.md describes each field.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ir/dtype.hpp"

namespace ck {

/// The names by which a text session drives a decoder. Other graphs need none of them.
namespace names {
inline constexpr const char* tokens = "tokens";                // dimension, and the input of ids
inline constexpr const char* output_tokens = "output_tokens";  // dimension: last rows that get logits
inline constexpr const char* context = "context";              // dimension: positions that the cache holds
inline constexpr const char* positions = "positions";          // input
inline constexpr const char* logits = "logits";                // output
// A decoder's backward graph has these in place of the logits.
inline constexpr const char* labels = "labels";  // input: the token that should follow each one
inline constexpr const char* shares = "shares";  // input: the factor of each token's loss
inline constexpr const char* loss = "loss";      // output: each token's loss, times its share
}  // namespace names

template <class T>
using ByName = std::map<std::string, T, std::less<>>;

/// An attribute that takes its value from the graph's `config`.
struct ConfigRef {
  std::string key;
  bool operator==(const ConfigRef&) const = default;
};

using Value = std::variant<bool, int64_t, double, std::string, std::vector<double>, ConfigRef>;

/// The value if it is an integer or a real number.
std::optional<double> as_number(const Value& value);

/// One axis of a symbolic shape: the value of a named dimension, times `mult`, over `div`.
struct Axis {
  std::string dim;
  int64_t mult = 1;
  int64_t div = 1;
  bool operator==(const Axis&) const = default;
};

enum class Role { input, output, activation, weight, state, grad };

/// State and a weight's gradient start as zeros, and nodes update them in place.
constexpr bool is_updated(Role role) { return role == Role::state || role == Role::grad; }
/// These keep their values from one step to the next.
constexpr bool is_resident(Role role) { return role == Role::weight || is_updated(role); }

/// What a weight is of the number that is stored.
enum class Transform { none, plus_one, minus_exp };

/// Where a weight's values lie in the checkpoint. In a stack of matrices, what is said of rows and columns
/// holds for each.
struct Source {
  std::string tensor;
  /// When not 0, `tensor` has {} for a number, and that many tensors from 0 on make up the first axis: one
  /// for each member of a stack, or else any number of rows each.
  int64_t pieces = 0;
  /// The tensor is stored as [columns, rows].
  bool transpose = false;
  /// When `total_rows` is not 0, the tensor has that many rows and the weight starts at `first_row`.
  int64_t first_row = 0;
  int64_t total_rows = 0;
  /// When not 0, the weight takes `run_rows` rows from `first_row` on, and again after each `run_stride`.
  int64_t run_rows = 0;
  int64_t run_stride = 0;
  /// When not 0, the rows form that many heads, each stored with its two halves interleaved:
  /// stored row 2i is row i of the first half, and stored row 2i + 1 is row i of the second.
  int64_t interleaved_heads = 0;
  Transform transform = Transform::none;
  /// The weight's axis of rows, if not the last but one. For a stack of biases, [experts, rows], it is 1.
  std::optional<int64_t> row_axis;
  /// The tensor is in the graph's adapter, and not in its checkpoint.
  bool adapter = false;
  /// Multiplies an adapter's tensor as it is read.
  double scale = 1;
  /// A file that has the tensor, named as a checkpoint is. Empty for the graph's own checkpoint.
  std::string file;
  bool operator==(const Source&) const = default;
};

inline constexpr int no_layer = -1;

struct Buffer {
  std::string name;
  int layer = no_layer;
  Role role = Role::activation;
  DType dtype = DType::fp32;
  std::vector<Axis> shape;
  /// Empty for none, as is `condition`.
  std::string alias_of;
  std::string condition;
  std::optional<Source> source;
  /// For people: why a weight has another dtype than was asked for.
  std::string note;
  /// For role grad: the weight.
  std::string gradient_of;
  bool operator==(const Buffer&) const = default;
};

inline bool reads_adapter(const Buffer& buffer) { return buffer.source && buffer.source->adapter; }
inline bool reads_further_file(const Buffer& buffer) { return buffer.source && !buffer.source->file.empty(); }

struct Binding {
  std::string arg;
  std::string buffer;
  bool operator==(const Binding&) const = default;
};

enum NodeFlag : int64_t { fused_flag = 1, inference_only_flag = 2 };

struct Node {
  std::string name;
  int layer = no_layer;
  std::string op;
  std::vector<Binding> bindings;
  ByName<Value> attrs;
  std::string condition;
  int64_t flags = 0;
  /// What the planner chose when the graph was lowered. A record only: the choice is made anew at load.
  std::string kernel;

  /// The buffer bound to `arg`, or an empty name.
  std::string_view bound(std::string_view arg) const;
  bool operator==(const Node&) const = default;
};

/// Prefill takes several tokens in a step, and decode takes one. Backward computes the loss and its
/// gradients.
enum class Mode { prefill, decode, backward };

struct Graph {
  std::vector<std::string> notes;
  /// A folder, a file or `hf:ORG/NAME`. Empty for none. In a graph file, a path starts at that file's folder.
  std::string checkpoint;
  ByName<Value> config;
  ByName<Value> meta;
  ByName<int64_t> dimensions;
  std::vector<Buffer> buffers;
  /// In the order in which they run.
  std::vector<Node> nodes;
  /// Set once the graph is lowered.
  std::optional<Mode> mode;
  /// The folder of a PEFT adapter, named as the checkpoint is. Empty for none.
  std::string adapter;

  Shape shape_of(const Buffer& buffer) const;
  /// `value` itself, or the config entry that it refers to.
  const Value& resolve(const Value& value) const;
  bool operator==(const Graph&) const = default;
};

/// Finds a graph's buffers by name. Valid for as long as the list of buffers is unchanged.
class BufferIndex {
 public:
  /// Fails on a name that is used twice.
  explicit BufferIndex(const Graph& graph);

  const Buffer* find(std::string_view name) const;
  const Buffer& at(std::string_view name) const;
  /// The buffer that owns the memory: the target of an alias, or else the named one.
  const Buffer& storage(std::string_view name) const;

 private:
  std::unordered_map<std::string_view, const Buffer*> buffers_;
};

std::string_view name_of(Role role);
std::string_view name_of(Mode mode);
std::optional<Role> parse_role(std::string_view name);
std::optional<Mode> parse_mode(std::string_view name);

}  // namespace ck
