#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ckernel/dtype.h>

namespace ck {

enum class DType : ck_dtype { fp32 = CK_FP32, bf16 = CK_BF16, fp16 = CK_FP16, int32 = CK_INT32 };

/// Extents, outermost first. Tensors are row-major and dense.
using Shape = std::vector<int64_t>;

std::string_view name_of(DType dtype);
/// In any letter case, `f32` and `f16` too.
std::optional<DType> parse_dtype(std::string_view name);

constexpr ck_dtype_set bit(DType dtype) { return CK_DTYPE_BIT(static_cast<ck_dtype>(dtype)); }
/// Such as "fp32, bf16".
std::string describe_dtypes(ck_dtype_set dtypes);

/// Both fail on overflow.
int64_t element_count(std::span<const int64_t> shape);
int64_t byte_size(DType dtype, int64_t elements);
/// Such as "[3, 4]".
std::string describe(std::span<const int64_t> shape);

/// Between floating-point types, or a plain copy. Neither pointer has to be aligned.
void convert(DType from, const void* source, DType to, void* target, int64_t elements);

/// A tensor that owns its bytes, for passing between files and sessions.
struct Tensor {
  DType dtype = DType::fp32;
  Shape shape;
  std::vector<std::byte> bytes;
};

}  // namespace ck
