#include "bf16/operands.hpp"

namespace ck::avx512 {

void Strips::stage(const ck_call* call, const ck_tensor* matrix) const {
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    uint16_t* const to = static_cast<uint16_t*>(call->shared) + row_start(t, padded_depth(matrix));
    simd::with_elements(matrix, [&](const auto* elements) {
      const auto* from = elements + t * columns(matrix);
      store_row(to, columns(matrix), [&](auto at) { return at.load(from); });
    });
  }
}

void Strips::place_row(const std::byte* from, int64_t steps, std::byte* strip, int64_t r) const {
  constexpr int64_t step_bytes = step_depth * bf16_bytes;
  for (int64_t step = 0; step < steps; ++step)
    std::memcpy(strip + (step * height_ + r) * step_bytes, from + step * step_bytes, step_bytes);
}

void store_steps(const float* values, int64_t count, std::byte* to) {
  Strips(1).store_row(reinterpret_cast<uint16_t*>(to), count, [values](auto at) { return at.load(values); });
}

}  // namespace ck::avx512
