#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "kernels.hpp"
#include "sdk/tables.hpp"

namespace ck::scalar {
namespace {

void run_embedding(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* table = args[CK_EMBEDDING_TABLE];
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const int64_t id = row<const int32_t>(args[CK_EMBEDDING_IDS])[t];
    read_table_row(table, id, row(args[CK_EMBEDDING_OUT], t));
  }
}

void run_last_rows(const ck_call* call) {
  const ck_tensor* input = call->node->args[CK_LAST_ROWS_INPUT];
  const ck_tensor* out = call->node->args[CK_LAST_ROWS_OUT];
  const int64_t skipped = input->shape[0] - out->shape[0];
  std::copy(row(input, skipped + call->begin[0]), row(input, skipped + call->end[0]),
            row(out, call->begin[0]));
}

void run_columns(const ck_call* call) {
  const ck_tensor* out = call->node->args[CK_COLUMNS_OUT];
  const int64_t first = call->node->attrs[CK_COLUMNS_FIRST]->integer;
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t)
    std::copy_n(row(call->node->args[CK_COLUMNS_INPUT], t) + first, columns(out), row(out, t));
}

template <class Operation>
void run_binary(const ck_call* call) {
  const auto* args = call->node->args;
  std::transform(row(args[CK_BINARY_A], call->begin[0]), row(args[CK_BINARY_A], call->end[0]),
                 row(args[CK_BINARY_B], call->begin[0]), row(args[CK_BINARY_OUT], call->begin[0]),
                 Operation());
}

void run_add_vector(const ck_call* call) {
  const auto* args = call->node->args;
  const double factor = call->node->attrs[CK_ADD_VECTOR_FACTOR]->real;
  const int64_t width = columns(args[CK_ADD_VECTOR_OUT]);
  for (int64_t i = call->begin[0] * width; i < call->end[0] * width; ++i) {
    row(args[CK_ADD_VECTOR_OUT])[i] = static_cast<float>(row(args[CK_ADD_VECTOR_INPUT])[i] +
                                                         factor * row(args[CK_ADD_VECTOR_VECTOR])[i % width]);
  }
}

void run_activation(const ck_call* call) {
  const ck_tensor* input = call->node->args[CK_ACTIVATION_INPUT];
  const int64_t function = call->node->attrs[CK_ACTIVATION_FUNCTION]->integer;
  const float* factor = row(call->node->args[CK_ACTIVATION_FACTOR]);
  for (int64_t i = call->begin[0] * columns(input); i < call->end[0] * columns(input); ++i) {
    row(call->node->args[CK_ACTIVATION_OUT])[i] =
        static_cast<float>(activate(function, row(input)[i]) * (factor == nullptr ? 1 : factor[i]));
  }
}

void run_cast(const ck_call* call) {
  const ck_tensor* input = call->node->args[CK_CAST_INPUT];
  const auto scale = static_cast<float>(call->node->attrs[CK_CAST_SCALE]->real);
  for (int64_t i = call->begin[0] * columns(input); i < call->end[0] * columns(input); ++i) {
    set_element(call->node->args[CK_CAST_OUT], i, element(input, i) * scale);
  }
}

}  // namespace

double activate(int64_t function, double x) {
  switch (function) {
    case CK_FUNCTION_SILU:
      return x / (1 + std::exp(-x));
    case CK_FUNCTION_GELU:
      return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case CK_FUNCTION_GELU_TANH:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case CK_FUNCTION_RELU:
      return x < 0 ? 0 : x;
    case CK_FUNCTION_SIGMOID:
      return 1 / (1 + std::exp(-x));
    default:
      return x;
  }
}

constinit const ck_kernel embedding =
    describe("embedding", takes<matrices, int32, fp32>,
             {.run = run_embedding, .flags = CK_KERNEL_BATCH_INVARIANT | CK_KERNEL_READS_ROWS});
constinit const ck_kernel last_rows =
    describe("last_rows", takes<fp32, fp32>, {.run = run_last_rows, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel some_columns = describe(
    "columns", takes<fp32, fp32>, {.attr_count = 1, .run = run_columns, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel add = describe(
    "add", takes<fp32, fp32, fp32>, {.run = run_binary<std::plus<>>, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel add_vector =
    describe("add_vector", takes<fp32, fp32, fp32>,
             {.attr_count = 1, .run = run_add_vector, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel mul =
    describe("mul", takes<fp32, fp32, fp32>,
             {.run = run_binary<std::multiplies<>>, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel activation = describe(
    "activation", takes<fp32, fp32, fp32>,
    {.attr_count = 1, .plan = check_function, .run = run_activation, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel cast =
    describe("cast", takes<fp32 | bf16, fp32 | bf16>,
             {.attr_count = 1, .run = run_cast, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::scalar
