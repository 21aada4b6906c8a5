#include "ir/dtype.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <ckernel/levels.h>
#include <fmt/format.h>

#include "ir/quantize.hpp"
#include "ir/quantize_search.hpp"
#include "support/arithmetic.hpp"
#include "support/ascii.hpp"

namespace ck {
namespace {

template <class Stored, auto to_fp32>
void widen(const std::byte* source, float* target, int64_t elements) {
  for (int64_t i = 0; i < elements; ++i) {
    Stored value;
    std::memcpy(&value, source + i * sizeof value, sizeof value);
    target[i] = to_fp32(value);
  }
}

template <auto from_fp32>
void narrow(const float* source, std::byte* target, int64_t elements) {
  for (int64_t i = 0; i < elements; ++i) {
    const auto value = from_fp32(source[i]);
    std::memcpy(target + i * sizeof value, &value, sizeof value);
  }
}

template <ck_dtype dtype>
void dequantize(const std::byte* source, float* target, int64_t elements) {
  for (int64_t run = 0; run < elements / CK_RUN_LENGTH; ++run) {
    ck_decode_run(dtype, source, run, target + run * CK_RUN_LENGTH);
  }
}

template <DType dtype>
void searched(const float* source, std::byte* target, int64_t elements) {
  quantize_by_search(dtype, source, nullptr, target, elements);
}

// A dtype's row is that of its number.
constexpr auto dtype_table = std::to_array<DTypeTraits>({
    {.dtype = DType::fp32,
     .name = "fp32",
     .alias = "f32",
     .block = {.bytes = 4},
     .widen = widen<uint32_t, ck_fp32_from_bits>,
     .narrow = narrow<ck_fp32_to_bits>},
    {.dtype = DType::bf16,
     .name = "bf16",
     .block = {.bytes = 2},
     .widen = widen<uint16_t, ck_bf16_to_fp32>,
     .narrow = narrow<ck_fp32_to_bf16>},
    {.dtype = DType::fp16,
     .name = "fp16",
     .alias = "f16",
     .block = {.bytes = 2},
     .widen = widen<uint16_t, ck_fp16_to_fp32>,
     .narrow = narrow<ck_fp32_to_fp16>},
    {.dtype = DType::int32, .name = "int32", .alias = "i32", .block = {.bytes = 4}},
    {.dtype = DType::q8_0,
     .name = "q8_0",
     .block = {.elements = 32, .bytes = 34},
     .widen = dequantize<CK_Q8_0>,
     .narrow = quantize_q8_0},
    {.dtype = DType::q4_0,
     .name = "q4_0",
     .block = {.elements = 32, .bytes = 18},
     .widen = dequantize<CK_Q4_0>,
     .narrow = quantize_q4_0},
    {.dtype = DType::q4_1,
     .name = "q4_1",
     .block = {.elements = 32, .bytes = 20, .minimum_at = 2},
     .widen = dequantize<CK_Q4_1>},
    {.dtype = DType::q5_0,
     .name = "q5_0",
     .block = {.elements = 32, .bytes = 22},
     .widen = dequantize<CK_Q5_0>,
     .narrow = searched<DType::q5_0>},
    {.dtype = DType::q5_1,
     .name = "q5_1",
     .block = {.elements = 32, .bytes = 24, .minimum_at = 2},
     .widen = dequantize<CK_Q5_1>,
     .narrow = searched<DType::q5_1>},
    {.dtype = DType::q4_k,
     .name = "q4_k",
     .block = {.elements = 256, .bytes = 144, .minimum_at = 2},
     .widen = dequantize<CK_Q4_K>,
     .narrow = searched<DType::q4_k>},
    {.dtype = DType::q5_k,
     .name = "q5_k",
     .block = {.elements = 256, .bytes = 176, .minimum_at = 2},
     .widen = dequantize<CK_Q5_K>,
     .narrow = searched<DType::q5_k>},
    {.dtype = DType::q6_k,
     .name = "q6_k",
     .block = {.elements = 256, .bytes = 210, .scale_at = 208},
     .widen = dequantize<CK_Q6_K>,
     .narrow = searched<DType::q6_k>},
    {.dtype = DType::q2_k,
     .name = "q2_k",
     .block = {.elements = 256, .bytes = 84, .scale_at = 80, .minimum_at = 82},
     .widen = dequantize<CK_Q2_K>},
    {.dtype = DType::q3_k,
     .name = "q3_k",
     .block = {.elements = 256, .bytes = 110, .scale_at = 108},
     .widen = dequantize<CK_Q3_K>},
    {.dtype = DType::iq4_nl,
     .name = "iq4_nl",
     .block = {.elements = 32, .bytes = 18},
     .widen = dequantize<CK_IQ4_NL>},
    {.dtype = DType::iq4_xs,
     .name = "iq4_xs",
     .block = {.elements = 256, .bytes = 136},
     .widen = dequantize<CK_IQ4_XS>},
    {.dtype = DType::mxfp4,
     .name = "mxfp4",
     .block = {.elements = 32, .bytes = 17, .scale_form = ScaleForm::exponent},
     .widen = dequantize<CK_MXFP4>},
    {.dtype = DType::iq3_s,
     .name = "iq3_s",
     .block = {.elements = 256, .bytes = 110},
     .widen = dequantize<CK_IQ3_S>},
    {.dtype = DType::iq3_xxs,
     .name = "iq3_xxs",
     .block = {.elements = 256, .bytes = 98},
     .widen = dequantize<CK_IQ3_XXS>},
    {.dtype = DType::iq2_s,
     .name = "iq2_s",
     .block = {.elements = 256, .bytes = 82},
     .widen = dequantize<CK_IQ2_S>},
    {.dtype = DType::iq2_xs,
     .name = "iq2_xs",
     .block = {.elements = 256, .bytes = 74},
     .widen = dequantize<CK_IQ2_XS>},
    {.dtype = DType::iq2_xxs,
     .name = "iq2_xxs",
     .block = {.elements = 256, .bytes = 66},
     .widen = dequantize<CK_IQ2_XXS>},
    {.dtype = DType::iq1_s,
     .name = "iq1_s",
     .block = {.elements = 256, .bytes = 50},
     .widen = dequantize<CK_IQ1_S>},
    {.dtype = DType::iq1_m,
     .name = "iq1_m",
     .block = {.elements = 256, .bytes = 56, .scale_at = 48, .scale_form = ScaleForm::fp16_in_nibbles},
     .widen = dequantize<CK_IQ1_M>},
    {.dtype = DType::fp8,
     .name = "fp8",
     .block = {.elements = 32, .bytes = 36, .scale_form = ScaleForm::fp32_before_e4m3},
     .widen = dequantize<CK_FP8>},
});

constexpr ck_dtype_set dtypes_where(bool (*holds)(const DTypeTraits&)) {
  ck_dtype_set dtypes = 0;
  for (const DTypeTraits& row : dtype_table) dtypes |= holds(row) ? bit(row.dtype) : 0;
  return dtypes;
}

}  // namespace

const ck_dtype_set quantized_dtypes =
    dtypes_where([](const DTypeTraits& row) { return row.block.elements > 1; });
const ck_dtype_set conversion_targets =
    dtypes_where([](const DTypeTraits& row) { return row.narrow != nullptr; });

const DTypeTraits& traits_of(DType dtype) { return dtype_table.at(static_cast<size_t>(dtype)); }

std::string_view name_of(DType dtype) { return traits_of(dtype).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  const std::string lower = in_lower_case(name);
  for (const DTypeTraits& row : dtype_table) {
    if (lower == row.name || (!row.alias.empty() && lower == row.alias)) return row.dtype;
  }
  return std::nullopt;
}

std::vector<DType> dtypes_in(ck_dtype_set dtypes) {
  std::vector<DType> members;
  for (const DTypeTraits& row : dtype_table) {
    if ((dtypes & bit(row.dtype)) != 0) members.push_back(row.dtype);
  }
  return members;
}

std::string describe_dtypes(ck_dtype_set dtypes) {
  std::vector<std::string_view> words;
  for (const DType dtype : dtypes_in(dtypes)) words.push_back(name_of(dtype));
  return fmt::format("{}", fmt::join(words, ", "));
}

int64_t block_elements(DType dtype) { return traits_of(dtype).block.elements; }

int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count = checked_multiply(count, extent);
  return count;
}

int64_t byte_size(DType dtype, int64_t elements) {
  const int64_t block = block_elements(dtype);
  if (elements % block != 0)
    fail("{} elements are not whole {} blocks of {}", elements, name_of(dtype), block);
  return checked_multiply(elements / block, traits_of(dtype).block.bytes);
}

std::string describe(std::span<const int64_t> shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

void convert(DType from, const void* source, DType to, void* target, int64_t elements) {
  const auto* in = static_cast<const std::byte*>(source);
  auto* out = static_cast<std::byte*>(target);
  if (from == to) {
    std::copy_n(in, byte_size(from, elements), out);
    return;
  }
  if (traits_of(from).widen == nullptr || traits_of(to).narrow == nullptr) {
    fail("cannot convert {} to {}", name_of(from), name_of(to));
  }
  constexpr int64_t chunk = 1024;
  std::array<float, chunk> values{};
  for (int64_t done = 0; done < elements; done += chunk) {
    const int64_t count = std::min(chunk, elements - done);
    traits_of(from).widen(in, values.data(), count);
    traits_of(to).narrow(values.data(), out, count);
    in += byte_size(from, count);
    out += byte_size(to, count);
  }
}

}  // namespace ck
