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

enum class DType : ck_dtype {
  fp32 = CK_FP32,
  bf16 = CK_BF16,
  fp16 = CK_FP16,
  int32 = CK_INT32,
  q8_0 = CK_Q8_0,
  q4_0 = CK_Q4_0,
  q4_1 = CK_Q4_1,
  q5_0 = CK_Q5_0,
  q5_1 = CK_Q5_1,
  q4_k = CK_Q4_K,
  q5_k = CK_Q5_K,
  q6_k = CK_Q6_K,
  q2_k = CK_Q2_K,
  q3_k = CK_Q3_K,
  iq4_nl = CK_IQ4_NL,
  iq4_xs = CK_IQ4_XS,
  mxfp4 = CK_MXFP4,
  iq3_s = CK_IQ3_S,
  iq3_xxs = CK_IQ3_XXS,
  iq2_s = CK_IQ2_S,
  iq2_xs = CK_IQ2_XS,
  iq2_xxs = CK_IQ2_XXS,
  iq1_s = CK_IQ1_S,
  iq1_m = CK_IQ1_M,
  fp8 = CK_FP8
};

/// Extents, outermost first. Tensors are row-major and dense.
using Shape = std::vector<int64_t>;

/// How a quantised block holds its scale. Nibbles are the top ones of four 16-bit words.
enum class ScaleForm { fp16, fp16_in_nibbles, exponent, fp32_before_e4m3 };

/// How elements are stored. A dtype that is not quantised has blocks of one.
struct BlockFormat {
  int64_t elements = 1;
  int64_t bytes = 0;
  /// The offsets of a quantised block's scale and, if it has one, of the fp16 factor of its minimums.
  int64_t scale_at = 0;
  std::optional<int64_t> minimum_at;
  ScaleForm scale_form = ScaleForm::fp16;
};

/// All that the core knows of a dtype: one row of the table in dtype.cpp.
struct DTypeTraits {
  DType dtype;
  std::string_view name;
  /// Another name that is read, or none.
  std::string_view alias;
  BlockFormat block;
  /// To and from fp32, in whole blocks. Null where there is no such conversion.
  void (*widen)(const std::byte* source, float* target, int64_t elements) = nullptr;
  void (*narrow)(const float* source, std::byte* target, int64_t elements) = nullptr;
};

const DTypeTraits& traits_of(DType dtype);

std::string_view name_of(DType dtype);
/// In any letter case, `f32` and `f16` too.
std::optional<DType> parse_dtype(std::string_view name);

constexpr ck_dtype_set bit(DType dtype) { return CK_DTYPE_BIT(static_cast<ck_dtype>(dtype)); }
/// Unlike CK_QUANTIZED_DTYPES, which plugins have compiled in, this grows with the table.
extern const ck_dtype_set quantized_dtypes;
/// The dtypes that `convert` can make from any other but int32.
extern const ck_dtype_set conversion_targets;

inline bool is_quantized(DType dtype) { return (bit(dtype) & quantized_dtypes) != 0; }
/// In the order of their numbers. Those of a newer release are left out.
std::vector<DType> dtypes_in(ck_dtype_set dtypes);
/// Such as "fp32, bf16".
std::string describe_dtypes(ck_dtype_set dtypes);

/// 1 unless the dtype is quantised.
int64_t block_elements(DType dtype);
/// Both fail on overflow, and `byte_size` on a part of a block.
int64_t element_count(std::span<const int64_t> shape);
int64_t byte_size(DType dtype, int64_t elements);
/// Such as "[3, 4]".
std::string describe(std::span<const int64_t> shape);

/// A plain copy, or to one of the `conversion_targets`. Neither pointer has to be aligned.
void convert(DType from, const void* source, DType to, void* target, int64_t elements);

/// A tensor that owns its bytes, for passing between files and sessions.
struct Tensor {
  DType dtype = DType::fp32;
  Shape shape;
  std::vector<std::byte> bytes;
};

}  // namespace ck
