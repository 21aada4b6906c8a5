#include "ir/dtype.hpp"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <ckernel/blocks.h>
#include <fmt/format.h>

#include "ir/quantize.hpp"
#include "support/arithmetic.hpp"

namespace ck {
namespace {

using Widen = void (*)(const std::byte* source, float* target, int64_t elements);
using Narrow = void (*)(const float* source, std::byte* target, int64_t elements);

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
    ck_dequantize_run(dtype, source, run, target + run * CK_RUN_LENGTH);
  }
}

struct Format {
  const char* name;
  const char* short_name;
  Widen widen;
  Narrow narrow;
};

// Indexed by DType.
constexpr std::array<Format, 12> formats{{
    {"fp32", "f32", widen<uint32_t, ck_fp32_from_bits>, narrow<ck_fp32_to_bits>},
    {"bf16", "bf16", widen<uint16_t, ck_bf16_to_fp32>, narrow<ck_fp32_to_bf16>},
    {"fp16", "f16", widen<uint16_t, ck_fp16_to_fp32>, narrow<ck_fp32_to_fp16>},
    {"int32", "i32", nullptr, nullptr},
    {"q8_0", "q8_0", dequantize<CK_Q8_0>, quantize_q8_0},
    {"q4_0", "q4_0", dequantize<CK_Q4_0>, quantize_q4_0},
    {"q4_1", "q4_1", dequantize<CK_Q4_1>, nullptr},
    {"q5_0", "q5_0", dequantize<CK_Q5_0>, nullptr},
    {"q5_1", "q5_1", dequantize<CK_Q5_1>, nullptr},
    {"q4_k", "q4_k", dequantize<CK_Q4_K>, nullptr},
    {"q5_k", "q5_k", dequantize<CK_Q5_K>, nullptr},
    {"q6_k", "q6_k", dequantize<CK_Q6_K>, nullptr},
}};

const Format& format_of(DType dtype) { return formats.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string_view name_of(DType dtype) { return format_of(dtype).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  const std::string text(name);
  for (size_t i = 0; i < formats.size(); ++i) {
    if (strcasecmp(text.c_str(), formats[i].name) == 0 ||
        strcasecmp(text.c_str(), formats[i].short_name) == 0) {
      return static_cast<DType>(i);
    }
  }
  return std::nullopt;
}

std::string describe_dtypes(ck_dtype_set dtypes) {
  std::vector<std::string_view> names;
  for (size_t i = 0; i < formats.size(); ++i) {
    if ((dtypes & CK_DTYPE_BIT(i)) != 0) names.emplace_back(formats[i].name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

int64_t block_elements(DType dtype) { return ck_block_elements(static_cast<ck_dtype>(dtype)); }

int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count = checked_multiply(count, extent);
  return count;
}

int64_t byte_size(DType dtype, int64_t elements) {
  const int64_t block = block_elements(dtype);
  if (elements % block != 0)
    fail("{} elements are not whole {} blocks of {}", elements, name_of(dtype), block);
  return checked_multiply(elements / block, ck_block_bytes(static_cast<ck_dtype>(dtype)));
}

std::string describe(std::span<const int64_t> shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

void convert(DType from, const void* source, DType to, void* target, int64_t elements) {
  const auto* in = static_cast<const std::byte*>(source);
  auto* out = static_cast<std::byte*>(target);
  if (from == to) {
    std::copy_n(in, byte_size(from, elements), out);
    return;
  }
  if (format_of(from).widen == nullptr || format_of(to).narrow == nullptr) {
    fail("cannot convert {} to {}", name_of(from), name_of(to));
  }
  constexpr int64_t chunk = 1024;
  std::array<float, chunk> values{};
  for (int64_t done = 0; done < elements; done += chunk) {
    const int64_t count = std::min(chunk, elements - done);
    format_of(from).widen(in, values.data(), count);
    format_of(to).narrow(values.data(), out, count);
    in += byte_size(from, count);
    out += byte_size(to, count);
  }
}

}  // namespace ck
