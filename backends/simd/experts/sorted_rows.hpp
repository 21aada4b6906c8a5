// Experts in training, whose stacks are row-major. Each choice of each row has a place in the order of the
// experts, so the rows of one expert are a matrix, and its products are plain ones. Weights are packed a
// block at a time into the workspace, where they stay in L2 while all of the expert's rows pass.
#pragma once

#include "simd/experts/groups.hpp"
#include "simd/training/matrix_product.hpp"

namespace ck::simd {

/// The side of such a block. It holds whole blocks of any dtype.
inline constexpr int64_t expert_block = 256;

/// A row for each place, in shared scratch, with room for whole panels.
class SortedRows {
 public:
  /// With an odd number of cache lines, or the rows of a tile could all fall into the same sets.
  SortedRows(Scratch& scratch, int64_t places, int64_t width)
      : width_(width), stride_(round_up(width, band_rows) + 16), data_(scratch.take(places * stride_)) {}

  int64_t width() const { return width_; }
  int64_t stride() const { return stride_; }
  float* at(int64_t place, int64_t column = 0) const { return data_ + place * stride_ + column; }

 private:
  int64_t width_;
  int64_t stride_;
  float* data_;
};

/// The choices and their order, in shared scratch. A choice's slot is row * top_k + its place among the
/// row's.
class SortedChoices : public Experts {
 public:
  SortedChoices(const ck_node* node, Scratch& scratch)
      : Experts(node),
        slots(rows * top_k),
        choices(scratch.take<ExpertChoice>(slots)),
        places(scratch.take<int64_t>(slots)),
        groups_at_(scratch.take<std::byte>(ExpertGroups::bytes(*this, slots))) {}

  /// A row that is left out gets no places.
  void route_row(int64_t t, bool leaves_out) const;
  bool is_left_out(int64_t t) const { return choices[t * top_k].expert == no_expert; }
  /// One call does it, once all rows are routed.
  void sort() const;
  /// Copies row t of a matrix to the places of its choices.
  void spread(const ck_tensor* matrix, int64_t t, const SortedRows& to) const;
  int64_t slot_at(int64_t place) const { return groups().slot_at(place); }

  /// These two visit a call's share: of the rows, and of each expert's blocks of `extent` columns.
  void for_each_row(const ck_call* call, const auto& visit) const {
    for (int64_t t = rows * call->begin[0] / work_shares; t < rows * call->end[0] / work_shares; ++t)
      visit(t);
  }
  void for_each_block(const ck_call* call, int64_t extent, const auto& visit) const {
    const auto visit_blocks = [&](const ExpertGroup& group, int64_t block, int64_t end) {
      for (int64_t first = block * expert_block; first < end * expert_block; first += expert_block)
        visit(group, Columns{first, std::min(expert_block, extent - first)});
    };
    groups().for_each_in_share(call, ceil_div(extent, expert_block), visit_blocks);
  }

  int64_t slots;
  /// By slot.
  ExpertChoice* choices;
  int64_t* places;

 private:
  ExpertGroups groups() const { return {*this, groups_at_}; }

  std::byte* groups_at_;
};

/// The products that give one block of columns for the rows of one expert.
struct ExpertBlock {
  static int64_t workspace_bytes(const Experts& experts);

  /// result = input * the expert's matrix, transposed, + its bias, if there are `biases`.
  void project(const SortedRows& input, const ck_tensor* stack, const ck_tensor* biases,
               const SortedRows& result) const;
  /// d_input (+)= d_result * the expert's matrix.
  void project_back(const SortedRows& d_result, const ck_tensor* stack, const SortedRows& d_input,
                    bool accumulate) const;
  /// The expert's matrix in `d_stack` += d_result, transposed, * input. The block's columns are its rows.
  void add_weight_gradient(const SortedRows& d_result, const SortedRows& input,
                           const ck_tensor* d_stack) const;

  ExpertGroup group;
  Columns wanted;
  void* workspace;
};

}  // namespace ck::simd
