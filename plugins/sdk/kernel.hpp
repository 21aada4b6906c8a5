// Header-only help for backends written in C++. Nothing here is part of the ABI.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <ckernel/backend.h>
#include <ckernel/levels.h>
#include <ckernel/ops.h>

namespace ck::sdk {

inline constexpr ck_dtype_set fp32 = CK_DTYPE_BIT(CK_FP32);
inline constexpr ck_dtype_set bf16 = CK_DTYPE_BIT(CK_BF16);
inline constexpr ck_dtype_set fp16 = CK_DTYPE_BIT(CK_FP16);
inline constexpr ck_dtype_set int32 = CK_DTYPE_BIT(CK_INT32);
inline constexpr ck_dtype_set floats = fp32 | bf16 | fp16;
inline constexpr ck_dtype_set quantized = CK_DECODED_DTYPES;

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

/// The extent of the last axis.
inline int64_t columns(const ck_tensor* tensor) { return tensor->shape[tensor->rank - 1]; }

/// Row `index` of a row-major tensor, or null for an absent one.
template <class T = float>
T* row(const ck_tensor* tensor, int64_t index = 0) {
  return tensor == nullptr ? nullptr : static_cast<T*>(tensor->data) + index * columns(tensor);
}

/// Element `index` of a tensor of any floating-point dtype.
inline float element(const ck_tensor* tensor, int64_t index) {
  if (tensor->dtype == CK_FP32) return static_cast<const float*>(tensor->data)[index];
  const uint16_t bits = static_cast<const uint16_t*>(tensor->data)[index];
  return tensor->dtype == CK_BF16 ? ck_bf16_to_fp32(bits) : ck_fp16_to_fp32(bits);
}

/// Calls `visit(column, value)` along row `index` of a matrix of any floating-point or quantised dtype.
template <class Visit>
void for_each_in_row(const ck_tensor* matrix, int64_t index, Visit&& visit) {
  const int64_t width = columns(matrix);
  if (ck_block_elements(matrix->dtype) == 1) {
    for (int64_t column = 0; column < width; ++column) visit(column, element(matrix, index * width + column));
    return;
  }
  std::array<float, CK_RUN_LENGTH> values{};
  for (int64_t first = 0; first < width; first += CK_RUN_LENGTH) {
    ck_decode_run(matrix->dtype, matrix->data, (index * width + first) / CK_RUN_LENGTH, values.data());
    for (int64_t i = 0; i < CK_RUN_LENGTH; ++i) visit(first + i, values[i]);
  }
}

/// A `plan` function for an op whose first attribute is an activation.
inline const char* check_function(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* /*plan*/) {
  return node->attrs[0]->integer > CK_FUNCTION_SIGMOID ? "it does not know this activation function"
                                                       : nullptr;
}

inline bool is_constant(const ck_tensor* tensor) { return (tensor->flags & CK_TENSOR_CONSTANT) != 0; }

/// Asks for a matrix in `layout`. Returns why it cannot be had, or null.
inline const char* request_layout(const ck_node* node, ck_kernel_plan* plan, int arg,
                                  const ck_layout& layout) {
  if (!is_constant(node->args[arg])) return "the matrix is not constant, so it cannot be packed in advance";
  plan->layouts[arg] = &layout;
  return nullptr;
}

/// The dtypes of a kernel's arguments, in static storage.
template <ck_dtype_set... Sets>
inline constexpr std::array<ck_dtype_set, sizeof...(Sets)> takes{Sets...};

/// Completes `kernel` with its size, its op and the dtypes of its arguments. It is named after its
/// op unless it has a name.
template <size_t Count>
constexpr ck_kernel describe(const char* op, const std::array<ck_dtype_set, Count>& dtypes,
                             ck_kernel kernel) {
  kernel.struct_size = sizeof kernel;
  kernel.op = op;
  if (kernel.name == nullptr) kernel.name = op;
  kernel.dtypes = dtypes.data();
  kernel.arg_count = Count;
  return kernel;
}

/// One list of kernels from several.
template <size_t... Counts>
constexpr auto join(const std::array<const ck_kernel*, Counts>&... lists) {
  std::array<const ck_kernel*, (Counts + ...)> all{};
  auto end = all.begin();
  ((end = std::copy(lists.begin(), lists.end(), end)), ...);
  return all;
}

/// Completes a built-in `backend` with its size, the ABI version, its flags and its kernels.
template <size_t Count>
constexpr ck_backend describe(const std::array<const ck_kernel*, Count>& kernels, ck_backend backend) {
  backend.struct_size = sizeof backend;
  backend.abi_major = CK_ABI_MAJOR;
  backend.abi_minor = CK_ABI_MINOR;
  backend.flags |= CK_BACKEND_KNOWS_LEVELS | CK_BACKEND_CAPS_PRIORITY;
  backend.kernels = kernels.data();
  backend.kernel_count = Count;
  return backend;
}

}  // namespace ck::sdk
