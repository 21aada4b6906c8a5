// How "moe" multiplies by one stack of matrices. Rows are rounded once and stored one after the other. Those
// that have chosen an expert are then gathered into strips, as the method's microkernel wants them.
#pragma once

#include <algorithm>
#include <cstddef>

#include "simd/products/row_sums.hpp"

namespace ck::simd {

/// Rows are stored in whole runs of this many values.
inline constexpr int64_t stored_run = CK_RUN_LENGTH;

/// Rows as a method wants them.
struct Strip {
  std::byte* data;
  int64_t rows;
  /// Of each row.
  int64_t runs;
};

/// c[rows, columns] = a strip times some rows of one expert's matrix. c has room for whole panels.
struct ExpertProduct {
  Strip strip;
  const ck_tensor* stack;
  const std::byte* matrix;
  Columns wanted;
  float* c;
  int64_t c_stride;
};

/// The workspace has room for the sums of so many rows.
inline constexpr int64_t most_strip_rows = 48;

struct ExpertMethod {
  const ck_layout* layout;
  /// The most rows of a strip, up to most_strip_rows.
  int64_t height;
  /// Strips and sums have room for a multiple of this many rows.
  int64_t row_multiple;
  /// The size of a run in a stored row, and in a strip.
  int64_t stored_run_bytes;
  int64_t strip_run_bytes;
  /// Stores `count` values of a row, from the start of a run on.
  void (*store)(const float* values, int64_t count, std::byte* to);
  /// Makes a stored row the strip's row `index`.
  void (*gather)(const std::byte* stored, const Strip& strip, int64_t index);
  /// An element's bits must not depend on the other rows and columns.
  void (*multiply)(const ExpertProduct& product);
};

extern const ExpertMethod float_expert_method;

/// A stack, with each of its matrices in the layout `Matrix`.
template <const ck_layout& Matrix>
class StackOf {
 public:
  static constexpr ck_layout layout(const char* name) { return {sizeof(ck_layout), name, bytes, 1, pack}; }

 private:
  static ck_tensor matrix_of(const ck_tensor* stack, const int64_t* shape, void* data) {
    return {sizeof(ck_tensor), data, shape, 2, stack->dtype, stack->flags};
  }

  static size_t bytes(const ck_tensor* stack) {
    const ck_tensor matrix = matrix_of(stack, stack->shape + 1, nullptr);
    return stack->shape[0] * round_up(static_cast<int64_t>(Matrix.bytes(&matrix)), 64);
  }

  static void pack(const ck_tensor* expert, void* packed) {
    const int64_t rows = expert->shape[1];
    const int64_t row_bytes =
        columns(expert) / ck_block_elements(expert->dtype) * ck_block_bytes(expert->dtype);
    auto* to = static_cast<std::byte*>(packed);
    for (int64_t first = 0; first < rows; first += Matrix.band_rows) {
      const std::array shape{std::min(Matrix.band_rows, rows - first), columns(expert)};
      const ck_tensor band =
          matrix_of(expert, shape.data(), static_cast<std::byte*>(expert->data) + first * row_bytes);
      Matrix.pack(&band, to);
      to += Matrix.bytes(&band);
    }
  }
};

}  // namespace ck::simd
