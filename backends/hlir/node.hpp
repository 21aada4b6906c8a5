#pragma once

#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "ops.hpp"
#include "program.hpp"

namespace ck::hlir {

/// Refuses a dtype that HLIR lacks.
Type type_of(const ck_tensor& tensor);

/// What is known of one of a graph's buffers.
struct BufferState {
  /// Its content so far.
  std::optional<Value> value;
  /// For indices: the least extent that they index. Otherwise 0.
  int64_t limit = 0;
  /// For the lengths of LongRoPE: the greatest that is short. Otherwise 0.
  int64_t long_from = 0;
};

/// A node while it is lowered. It notes what has been asked for, so that nothing is passed over.
class Node {
 public:
  Node(const ck_emit_node& node, std::span<BufferState> buffers) : node_(node), buffers_(buffers) {}

  bool has(std::string_view arg) const;
  Ints shape(std::string_view arg);
  /// In the argument's own dtype.
  Value stored(std::string_view arg);
  /// In fp32, in which all arithmetic is done.
  Value read(std::string_view arg) { return convert(stored(arg), Element::f32); }
  Value indices(std::string_view arg, int64_t limit);
  Value lengths(std::string_view arg, int64_t long_from);
  /// Gives the value the argument's dtype and shape.
  void write(std::string_view arg, Value value);
  const ck_attr& attr(std::string_view name);

  /// Refuses an argument, or an attribute without its default, that nothing has asked for.
  void check_all_used() const;

 private:
  const ck_emit_arg& use(std::string_view name);

  const ck_emit_node& node_;
  std::span<BufferState> buffers_;
  std::set<const void*> used_;
};

/// Adds the ops that compute a node.
using Lowering = void (*)(Node& node);
/// Refuses an op that has none.
Lowering lowering_of(std::string_view op);
void lower_attention(Node& node);
void lower_shared_attention(Node& node);
void lower_rope_table(Node& node);
void lower_rope(Node& node);
void lower_position_scale(Node& node);
void lower_tensor_op(Node& node);

/// One of CK_FUNCTION_NONE and so on.
Value activate(int64_t function, Value x);

}  // namespace ck::hlir
