#include "bf16/weights.hpp"

#include "sdk/tables.hpp"
#include "simd/experts/method.hpp"

namespace ck::avx512 {
namespace {

size_t panel_bytes(const ck_tensor* matrix) {
  return round_up(matrix->shape[0], panel_width) * padded_depth(matrix) * sizeof(uint16_t);
}

// A pair has the size of a float, so one step of `lanes` rows is a square to transpose.
void pack_square(const uint16_t* from, int64_t depth, uint16_t* to) {
  simd::Vec square[simd::lanes];
#pragma GCC unroll 16
  for (int r = 0; r < simd::lanes; ++r) std::memcpy(&square[r], from + r * depth, sizeof square[r]);
  simd::transpose(square);
#pragma GCC unroll 16
  for (int pair = 0; pair < simd::lanes; ++pair)
    std::memcpy(to + pair * line_size, &square[pair], sizeof square[pair]);
}

void pack_panel(const ck_tensor* band, void* panel) {
  const int64_t depth = columns(band);
  const auto place = [&](int64_t r, int64_t k) {
    return static_cast<uint16_t*>(panel) + place_in_panels(r, k, padded_depth(band));
  };
  const int64_t whole_rows = band->shape[0] / simd::lanes * simd::lanes;
  const int64_t whole_depth = depth / step_depth * step_depth;
  for (int64_t k = 0; k < whole_depth; k += step_depth) {
    for (int64_t r = 0; r < whole_rows; r += simd::lanes)
      pack_square(row<const uint16_t>(band, r) + k, depth, place(r, k));
  }
  for (int64_t r = 0; r < band->shape[0]; ++r) {
    const int64_t k = r < whole_rows ? whole_depth : 0;
    if (k < depth) store_column(place(r, k), row<const uint16_t>(band, r) + k, depth - k);
  }
}

void run_embedding(const ck_call* call) {
  const auto* args = call->node->args;
  const auto* table = row<const uint16_t>(args[CK_EMBEDDING_TABLE]);
  const int64_t width = columns(args[CK_EMBEDDING_TABLE]);
  const int64_t depth = padded_depth(args[CK_EMBEDDING_TABLE]);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const int64_t id = row<const int32_t>(args[CK_EMBEDDING_IDS])[t];
    float* out = row(args[CK_EMBEDDING_OUT], t);
    for (int64_t e = 0; e < width; ++e) out[e] = ck_bf16_to_fp32(table[place_in_panels(id, e, depth)]);
  }
}

}  // namespace

constinit const ck_layout pair_layout{sizeof(ck_layout), "panels of pairs", panel_bytes, panel_width,
                                      pack_panel};
constinit const ck_layout pair_stack_layout = simd::StackOf<pair_layout>::layout("stacked panels of pairs");

const char* plan_pair_embedding(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  return request_layout(node, plan, CK_EMBEDDING_TABLE, pair_layout);
}

void run_pair_embedding(const ck_call* call) { look_up_with<run_embedding>(call); }

}  // namespace ck::avx512
