/* What is decided once for a node: the weight's layout, and how the loops may be cut. */
#include "linear.h"

static const ck_layout* choose_layout(const ck_kernel_plan* plan, const ck_tensor* weight) {
  const ck_layout* offered = ck_offered_layout(plan, CK_LINEAR_WEIGHT);
  const int same_format = ck_format_of(offered, weight) == own_panels.format(weight);
  return same_format && offered->band_rows % STRIP == 0 ? offered : &own_panels;
}

const char* plan_linear(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  const ck_tensor* weight = node->args[CK_LINEAR_WEIGHT];
  if (!(weight->flags & CK_TENSOR_CONSTANT)) return "the weight may change, so it cannot be packed";

  const ck_layout* layout = choose_layout(plan, weight);
  const int64_t width = layout->band_rows;
  plan->layouts[CK_LINEAR_WEIGHT] = layout;
  plan->params[PARAM_PANEL_WIDTH] = width;

  plan->tiles[0] = TILE_ROWS;
  plan->tiles[1] = width;
  if (node->loops[0] > TILE_ROWS) {
    /* Each tile of rows reads all of a call's weights, so those should stay in half of L2. */
    const int64_t fitting = host->l2_bytes / 2 / (weight->shape[1] * element_bytes(weight));
    plan->max_blocks[1] = fitting > 4 * width ? fitting : 4 * width;
  }
  return NULL;
}
