// A decoder's paged form, in which one step takes rows of several sequences.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ckernel/ops.h>

#include "plan/kernel_choice.hpp"

namespace ck {

inline constexpr int64_t page_slots = CK_PAGE_SLOTS;

/// The layers that have one window. A page's number means that page in each of their pools.
struct PageGroup {
  /// 0 for none.
  int64_t window = 0;
  /// An int32 input, [sequence count, table width].
  std::string table;
  /// The dimension that counts the pages.
  std::string page_count;
  /// State buffers. In any layout, a page is one of `page_count` equal pieces.
  std::vector<std::string> pools;
};

/// The state that is kept by sequence. A slot's number means that slot in each of its buffers.
struct SlotGroup {
  /// An int32 input, [tokens]: each row's slot.
  std::string input;
  /// The dimension that counts the slots.
  std::string slot_count;
  /// In any layout, a slot is one of `slot_count` equal pieces. With none, the names above are empty too.
  std::vector<std::string> buffers;
};

/// Its new dimensions start as one sequence of the whole context needs them. Set them as you like.
struct PagedGraph {
  Graph graph;
  /// An int32 input, [tokens]: each row's row of the page tables.
  std::string sequences;
  /// The dimensions of each page table.
  std::string sequence_count;
  std::string table_width;
  std::vector<PageGroup> groups;
  SlotGroup slots;
};

/// For a valid graph. Empty if it has no state, if any of its state cannot be put in pages or slots by a
/// kernel that ranks no lower than the one that keeps it now, or if a node might mix the rows of different
/// sequences.
std::optional<PagedGraph> paged_form(const Graph& graph, const OpRegistry& ops, const KernelTable& kernels);
/// The same for steps of one sequence: it has slots, and its state by position stays dense. Empty if it has
/// no state by sequence, or has state of a third kind.
std::optional<PagedGraph> slotted_form(const Graph& graph, const OpRegistry& ops, const KernelTable& kernels);

/// KernelChoice::declined of the nodes that those forms replace.
std::vector<std::string> state_refusals(const Graph& graph, Mode mode, const OpRegistry& ops,
                                        const KernelTable& kernels);

}  // namespace ck
