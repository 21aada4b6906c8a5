#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ckernel/backend.h>

#include "ir/graph.hpp"

namespace ck {

class Dataflow;
class Differentiation;
struct Fusion;
struct OpCases;
struct OpInstance;

enum class Direction { in, out, state };

struct ArgSpec {
  std::string name;
  Direction direction = Direction::in;
  /// One letter for each axis. Axes with the same letter have the same extent throughout the op.
  std::string axes;
  ck_dtype_set dtypes = bit(DType::fp32);
  bool optional = false;
  /// For an argument of indices: the axis that they index. The runtime checks them against it.
  char indexes = 0;
  /// For state: the fp32 argument whose values it keeps. The runtime widens it if they are beyond its range.
  std::optional<size_t> stores;
  /// The op chooses by it, as among experts. The weights of the node that computes it are not quantised.
  bool decides = false;
};

/// In place of an argument's letters: it has any rank, and the attribute `axes_attr(arg)` gives its axes ids.
inline constexpr const char* any_axes = "*";
inline std::string axes_attr(const ArgSpec& arg) { return arg.name + "_axes"; }

enum class AttrType { integer, real, choice, list };

struct AttrSpec {
  std::string name;
  AttrType type = AttrType::real;
  /// Without a default the attribute is required.
  std::optional<Value> fallback;
  std::vector<std::string> choices;
  /// A value for conformance cases to try.
  std::optional<Value> sample;
};

/// Which rows of its inputs an op reads. An argument has rows if its first axis is 't'.
enum class RowUse {
  any,
  /// Row t of its output depends on row t of the inputs alone. A node that binds a further one is `apart`.
  row_wise,
  /// The same for each of its outputs, but it is never narrowed to the last rows.
  apart,
  /// It copies the last rows of its first argument to its second.
  last_only,
};

/// What an op's state arguments hold.
enum class StateKind {
  none,
  /// A slot for each token, named by an argument of indices. Later tokens leave it alone, so a sequence
  /// can go back, and it can be stored narrow.
  by_position,
  /// Each step builds on the values before, as in a sum or a recurrence. There is no going back, and
  /// roundings pile up.
  running,
  /// The same, with a slot for each sequence along its first axis. The op has the argument `positions`, and
  /// starts a slot afresh at position 0. Its optional argument `sequences` gives each row's slot, else 0.
  by_sequence,
  /// Slots that an earlier node keeps by position. The op only reads them.
  borrowed,
};

/// How an op differs in the forward half of a training step.
struct TrainingForm {
  /// The op that takes its place, with its attributes and all its arguments but the state. For state that is
  /// borrowed, it gets the arguments that the earlier node stores there.
  std::string stateless_op;
  /// Gives a node the further attributes of that op, before its state goes.
  void (*adapt)(Node& node, Graph& graph) = nullptr;
  /// The argument that is first rounded to bf16 if a weight is bf16.
  std::optional<size_t> rounded_input;
  /// For the node that writes a decoder's logits: one that computes the loss instead, if there can be one.
  std::optional<Node> (*with_loss)(const Node& head, const Graph& graph) = nullptr;
  /// Differentiation starts here: its gradient rule is called although no output has a gradient.
  bool is_loss = false;
};

/// When a fusion is tried. The planner takes them in this order.
enum class FusionStage {
  activations,
  gates,
  residuals,
  /// Nodes side by side that share an input.
  siblings,
  /// Not by the planner, but before a graph is differentiated.
  training_form,
};

/// A way in which a node of an op can stand for several others. See fusion_rule.hpp.
struct FusionRule {
  FusionStage stage;
  /// The op of the node whose place it takes.
  std::string replaces;
  /// No two of its matches may share a node.
  std::optional<Fusion> (*match)(const Node& replaced, const Dataflow& flow);
};

/// The one definition of an op. Arguments, attributes and loops are in the order of <ckernel/ops.h>.
struct OpSpec {
  std::string name;
  std::vector<ArgSpec> args;
  std::vector<AttrSpec> attrs;
  /// The axes along which calls are independent, outermost first.
  std::string loops;
  /// Checks what letters alone cannot say, and gives extents to any letters that no argument has.
  void (*refine)(OpInstance& op) = nullptr;
  /// Floating-point operations. Without it, one for each element written.
  double (*flops)(const OpInstance& op) = nullptr;
  /// Bytes read and written. Without it, every argument counts whole.
  double (*bytes)(const OpInstance& op) = nullptr;
  RowUse rows = RowUse::any;
  StateKind state = StateKind::none;
  /// The op that does the same for rows of several sequences. It has this one's attributes and arguments,
  /// with pools of pages for its state, and then `sequences` and `page_table`.
  std::string paged_op;
  /// The planner builds its loops, and hands them over in the attribute of <ckernel/tensor_op.h>.
  bool takes_nest = false;
  /// What it is tested and timed on. Without it, each letter varies on its own.
  OpCases (*cases)() = nullptr;
  /// Emits the nodes that compute the gradients of its inputs. Without it, the op cannot be trained through.
  void (*gradient)(Differentiation& node) = nullptr;
  TrainingForm training;
  std::vector<FusionRule> fusions;
  /// The callbacks of an op that a backend defines.
  decltype(ck_op::check) check = nullptr;
  decltype(ck_op::reference) reference = nullptr;

  /// Null if it has none of that name.
  const ArgSpec* find_arg(std::string_view arg) const;
  /// Whether the argument holds indices along an axis of a state argument.
  bool indexes_state(const ArgSpec& arg) const;
};

}  // namespace ck
