#include "simd/tensor_block.hpp"

#include "simd/microkernel.hpp"

namespace ck::simd {
namespace {

/// Below this, starting a run costs the microkernel more than packing would.
constexpr int64_t shortest_run = 16;

using CopyLoops = std::array<CopyLoop, CK_NEST_MAX_LOOPS>;

}  // namespace

Block::Block(const Nest& nest, const std::array<Part, 4>& parts) {
  const std::span<const Loop> loops = nest.loops();
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    if (loop->exec != CK_EXEC_PRIM) continue;
    const int64_t size = nest.size_now(*loop);
    const Part part = parts[loop->type];
    remainders_[part][loop - loops.rbegin()] = size != loop->size;
    if (size == 1) continue;
    axes_[count_++] = {part, size, extents_[part], loop->strides.data()};
    extents_[part] *= size;
  }
}

Dense Block::dense(Part outer, Part inner, bool padded) const {
  int64_t line = extents_[inner];
  if (padded) line = round_up(line, panel_width);
  if (padded && line % (4 * cache_line) == 0) line += cache_line;
  const int64_t matrix = extents_[outer] * line;
  return {outer, inner, line, matrix, extents_[batch_part] * matrix};
}

int64_t Block::dense_stride(const Axis& axis, const Dense& dense) const {
  if (axis.part == dense.inner) return axis.step;
  if (axis.part == dense.outer) return axis.step * dense.line;
  return axis.part == batch_part ? axis.step * dense.matrix : 0;
}

void Block::pack(int arg, Place tensor, const Dense& dense, float* packed) const {
  // The padding takes part in products, where old bytes could be slow subnormals.
  const int64_t padded = std::min(round_up(extents_[dense.inner], panel_width), dense.line);
  if (padded > extents_[dense.inner]) {
    for (float* last = packed + padded - panel_width; last < packed + dense.size; last += dense.line) {
      store(last, splat(0));
      store(last + lanes, splat(0));
    }
  }
  CopyLoops loops;
  size_t count = 0;
  for (const Axis& axis : axes()) {
    const int64_t stride = dense_stride(axis, dense);
    if (stride != 0) loops[count++] = {axis.size, axis.strides[arg], stride};
  }
  copy_strided({loops.data(), count}, tensor, {packed, CK_FP32}, Far::source);
}

void Block::unpack(float* packed, const Dense& dense, Place out) const {
  CopyLoops loops;
  size_t count = 0;
  for (const Axis& axis : axes()) {
    if (axis.part != depth_part)
      loops[count++] = {axis.size, dense_stride(axis, dense), axis.strides[CK_TENSOR_OP_OUT]};
  }
  copy_strided({loops.data(), count}, {packed, CK_FP32}, out, Far::target);
}

void Block::copy(Place in0, Place out) const {
  CopyLoops loops;
  std::ranges::transform(axes(), loops.begin(), [](const Axis& axis) {
    return CopyLoop{axis.size, axis.strides[CK_TENSOR_OP_IN0], axis.strides[CK_TENSOR_OP_OUT]};
  });
  copy_strided({loops.data(), count_}, in0, out, Far::target);
}

int64_t Block::even_stride(Part part, int arg) const {
  int64_t stride = 1;
  for (const Axis& axis : axes()) {
    if (axis.part != part) continue;
    if (axis.step == 1) stride = axis.strides[arg];
    if (axis.strides[arg] != stride * axis.step) return -1;
  }
  return stride;
}

std::optional<RowsInPlace> Block::rows_in_place(int arg) const {
  RowsInPlace rows{even_stride(row_part, arg), 1, 0};
  int64_t run = 1;
  for (const Axis& axis : axes()) {
    if (axis.part != depth_part) continue;
    if (rows.runs == 1 && axis.strides[arg] == run) {
      run *= axis.size;
      continue;
    }
    if (rows.runs == 1) rows.run_stride = axis.strides[arg];
    if (run < shortest_run || axis.strides[arg] != rows.runs * rows.run_stride) return std::nullopt;
    rows.runs *= axis.size;
  }
  return rows.stride >= 0 && extents_[batch_part] == 1 ? std::optional(rows) : std::nullopt;
}

int64_t Block::out_row_stride() const {
  const bool is_matrix = extents_[batch_part] == 1 && even_stride(column_part, CK_TENSOR_OP_OUT) == 1;
  return is_matrix ? std::max<int64_t>(even_stride(row_part, CK_TENSOR_OP_OUT), 0) : 0;
}

}  // namespace ck::simd
