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

/// Its new dimensions start as one sequence of the whole context needs them. Set them as you like.
struct PagedGraph {
  Graph graph;
  /// An int32 input, [tokens]: each row's row of the page tables.
  std::string sequences;
  /// The dimensions of each page table.
  std::string sequence_count;
  std::string table_width;
  std::vector<PageGroup> groups;
};

/// For a valid graph. Empty if it has no state, if any of its state cannot be paged by a kernel that ranks
/// no lower than the one that keeps it now, or if a node might mix the rows of different sequences.
std::optional<PagedGraph> paged_form(const Graph& graph, const OpRegistry& ops, const KernelTable& kernels);

}  // namespace ck
