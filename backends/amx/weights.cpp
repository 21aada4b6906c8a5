#include "weights.hpp"

#include "sdk/tables.hpp"

namespace ck::amx {
namespace {

size_t panel_bytes(const ck_tensor* matrix) {
  return round_up(matrix->shape[0], panel_width) * padded_depth(matrix) * sizeof(uint16_t);
}

void pack_panel(const ck_tensor* band, void* panel) {
  constexpr int64_t depth_in_cache = 128;
  const int64_t depth = columns(band);
  for (int64_t k = 0; k < depth; k += depth_in_cache) {
    for (int64_t r = 0; r < band->shape[0]; ++r) {
      store_column(static_cast<uint16_t*>(panel) + place_in_panels(r, k, padded_depth(band)),
                   row<const uint16_t>(band, r) + k, std::min(depth_in_cache, depth - k));
    }
  }
}

// The table is read in the layout of the linear kernels, so that a tied head shares its one copy.
const char* plan_embedding(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  return request_layout(node, plan, CK_EMBEDDING_TABLE, panel_layout);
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

constinit const ck_layout panel_layout{sizeof(ck_layout), "tile panels", panel_bytes, panel_width,
                                       pack_panel};

// It does not declare batch invariance, which the tile products lack: a plan that is held to that then keeps
// a tied table once, in the layout of the vector kernels.
constinit const ck_kernel embedding = describe("embedding", takes<bf16, int32, fp32>,
                                               {.name = "tile_embedding",
                                                .priority = priority,
                                                .plan = plan_embedding,
                                                .run = look_up_with<run_embedding>,
                                                .flags = CK_KERNEL_READS_ROWS});

}  // namespace ck::amx
