#include <algorithm>

#include <ckernel/training_ops.h>

#include "sdk/tables.hpp"
#include "simd/math.hpp"
#include "simd/products/panels.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

// A constant table is read in the layout of the linear kernels, so that a tied head shares its one copy.
const char* plan_embedding(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  if (is_constant(node->args[CK_EMBEDDING_TABLE])) plan->layouts[CK_EMBEDDING_TABLE] = &panel_layout;
  return nullptr;
}

void run_embedding(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor table = *args[CK_EMBEDDING_TABLE];
  const int64_t width = columns(&table);
  const int64_t step = is_constant(&table) ? panel_width : 1;
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const int64_t id = row<const int32_t>(args[CK_EMBEDDING_IDS])[t];
    const int64_t start = id / step * step * width + place_in_line(table.dtype, id % step);
    float* out = row(args[CK_EMBEDDING_OUT], t);
    for (int64_t e = 0; e < width; ++e) out[e] = element(&table, start + e * step);
  }
}

void run_last_rows(const ck_call* call) {
  const ck_tensor* input = call->node->args[CK_LAST_ROWS_INPUT];
  const ck_tensor* out = call->node->args[CK_LAST_ROWS_OUT];
  std::copy_n(row(input, input->shape[0] - out->shape[0] + call->begin[0]),
              (call->end[0] - call->begin[0]) * columns(out), row(out, call->begin[0]));
}

void run_columns(const ck_call* call) {
  const ck_tensor* out = call->node->args[CK_COLUMNS_OUT];
  const int64_t first = call->node->attrs[CK_COLUMNS_FIRST]->integer;
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t)
    std::copy_n(row(call->node->args[CK_COLUMNS_INPUT], t) + first, columns(out), row(out, t));
}

template <bool Multiply>
void run_binary(const ck_call* call) {
  const auto* args = call->node->args;
  const float* a = row(args[CK_BINARY_A], call->begin[0]);
  const float* b = row(args[CK_BINARY_B], call->begin[0]);
  float* out = row(args[CK_BINARY_OUT], call->begin[0]);
  sweep(row(args[CK_BINARY_OUT], call->end[0]) - out,
        [&](auto at) { at.store(out, Multiply ? at.load(a) * at.load(b) : at.load(a) + at.load(b)); });
}

void run_add_vector(const ck_call* call) {
  const auto* args = call->node->args;
  const Vec factor = splat(static_cast<float>(call->node->attrs[CK_ADD_VECTOR_FACTOR]->real));
  const float* vector = row(args[CK_ADD_VECTOR_VECTOR]);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* input = row(args[CK_ADD_VECTOR_INPUT], t);
    float* out = row(args[CK_ADD_VECTOR_OUT], t);
    sweep(columns(args[CK_ADD_VECTOR_OUT]),
          [&](auto at) { at.store(out, at.load(input) + at.load(vector) * factor); });
  }
}

void run_activation(const ck_call* call) {
  const auto* args = call->node->args;
  const float* input = row(args[CK_ACTIVATION_INPUT], call->begin[0]);
  const float* factor = row(args[CK_ACTIVATION_FACTOR], call->begin[0]);
  float* out = row(args[CK_ACTIVATION_OUT], call->begin[0]);
  with_function(call->node->attrs[CK_ACTIVATION_FUNCTION]->integer, [&](auto activate) {
    sweep(row(args[CK_ACTIVATION_OUT], call->end[0]) - out, [&](auto at) {
      const Vec value = activate(at.load(input));
      at.store(out, factor == nullptr ? value : value * at.load(factor));
    });
  });
}

void run_cast(const ck_call* call) {
  const auto* args = call->node->args;
  const Vec scale = splat(static_cast<float>(call->node->attrs[CK_CAST_SCALE]->real));
  const int64_t first = call->begin[0] * columns(args[CK_CAST_OUT]);
  with_elements(args[CK_CAST_INPUT], [&](const auto* input) {
    with_elements(args[CK_CAST_OUT], [&](auto* out) {
      sweep(call->end[0] * columns(args[CK_CAST_OUT]) - first,
            [&](auto at) { at.store(out + first, at.load(input + first) * scale); });
    });
  });
}

}  // namespace

constinit const ck_kernel embedding =
    vector_kernel("embedding", takes<floats, int32, fp32>,
                  {.plan = plan_embedding,
                   .run = look_up_with<run_embedding>,
                   .flags = CK_KERNEL_BATCH_INVARIANT | CK_KERNEL_READS_ROWS});
constinit const ck_kernel last_rows =
    vector_kernel("last_rows", takes<fp32, fp32>, {.run = run_last_rows, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel some_columns = vector_kernel(
    "columns", takes<fp32, fp32>, {.attr_count = 1, .run = run_columns, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel add = vector_kernel("add", takes<fp32, fp32, fp32>,
                                              {.run = run_binary<false>, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel add_vector =
    vector_kernel("add_vector", takes<fp32, fp32, fp32>,
                  {.attr_count = 1, .run = run_add_vector, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel mul = vector_kernel("mul", takes<fp32, fp32, fp32>,
                                              {.run = run_binary<true>, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel activation = vector_kernel(
    "activation", takes<fp32, fp32, fp32>,
    {.attr_count = 1, .plan = check_function, .run = run_activation, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel cast =
    vector_kernel("cast", takes<fp32 | bf16, fp32 | bf16>,
                  {.attr_count = 1, .run = run_cast, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::simd
