#include "simd/tensors/tensor_block.hpp"

namespace ck::simd {
namespace {

constexpr int64_t cache_line = 64 / sizeof(float);
/// Below this, starting a run costs the microkernel more than packing would.
constexpr int64_t shortest_run = 16;

using CopyLoops = std::array<CopyLoop, CK_NEST_MAX_LOOPS + 1>;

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

Dense Block::right_matrix() const {
  const auto innermost = std::ranges::find(axes(), column_part, &Axis::part);
  if (innermost == axes().end() || innermost->size % panel_width != 0)
    return dense(depth_part, column_part, true);
  const int64_t matrix = extents_[depth_part] * extents_[column_part];
  return {depth_part,
          column_part,
          panel_width,
          matrix,
          extents_[batch_part] * matrix,
          extents_[depth_part] * panel_width};
}

int64_t Block::dense_stride(const Axis& axis, const Dense& dense) const {
  if (axis.part == dense.inner) return axis.step / panel_width * dense.panel + axis.step % panel_width;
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
    if (stride == 1 && dense.panel != panel_width) {
      loops[count++] = {panel_width, axis.strides[arg], 1};
      loops[count++] = {axis.size / panel_width, axis.strides[arg] * panel_width, dense.panel};
    } else if (stride != 0) {
      loops[count++] = {axis.size, axis.strides[arg], stride};
    }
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

std::optional<Dense> Block::out_in_place() const {
  const int64_t line = even_stride(row_part, CK_TENSOR_OP_OUT);
  if (extents_[batch_part] > 1 || line < 0 || even_stride(column_part, CK_TENSOR_OP_OUT) != 1 ||
      extents_[column_part] % panel_width != 0) {
    return std::nullopt;
  }
  const int64_t size = extents_[row_part] * line;
  return Dense{row_part, column_part, line, size, size};
}

}  // namespace ck::simd
