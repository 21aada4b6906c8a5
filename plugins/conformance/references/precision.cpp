#include "conformance/references/precision.hpp"

#include <algorithm>
#include <cstring>

#include <ckernel/levels.h>

namespace ck::conformance {
namespace {

Values rounded_to_q8_0(std::span<const double> values) {
  Values result;
  for (; !values.empty(); values = values.subspan(CK_RUN_LENGTH)) {
    const std::vector<float> run(values.begin(), values.begin() + CK_RUN_LENGTH);
    float largest = 0;
    for (const float value : run) largest = std::isnan(value) ? value : std::max(largest, std::abs(value));
    const float step = largest / 127;
    const float scale = ck_fp16_to_fp32(ck_fp32_to_fp16(step));
    for (const float value : run)
      result.push_back(scale * (std::isnormal(step) ? std::round(value * (1 / step)) : 0));
  }
  return result;
}

}  // namespace

// A kernel scales in fp32, so a value that is all but halfway between two steps may go to either.
RoundedInput rounded_to_int8(const Values& input) {
  constexpr double largest_code = 127;
  RoundedInput result{input, Values(input.size())};
  for (size_t first = 0; first < input.size(); first += CK_RUN_LENGTH) {
    double step = 0;
    for (size_t i = first; i < first + CK_RUN_LENGTH; ++i)
      step = std::max(step, std::abs(input[i]) / largest_code);
    for (size_t i = first; step > 0 && i < first + CK_RUN_LENGTH; ++i) {
      const double code = input[i] / step;
      const double halfway = std::floor(code) + 0.5;
      const bool either_way = std::abs(code - halfway) <= 4 * fp32_unit * std::abs(code);
      result.values[i] = step * (either_way ? halfway : std::round(code));
      result.slack[i] = either_way ? step / 2 : 0;
    }
  }
  return result;
}

std::vector<std::byte> encode(DType dtype, std::span<const double> values) {
  std::vector<std::byte> bytes(byte_size(dtype, std::ssize(values)));
  if (dtype == DType::int32) {
    const std::vector<int32_t> integers(values.begin(), values.end());
    std::memcpy(bytes.data(), integers.data(), bytes.size());
  } else {
    const std::vector<float> floats(values.begin(), values.end());
    convert(DType::fp32, floats.data(), dtype, bytes.data(), std::ssize(values));
  }
  return bytes;
}

Values decode(DType dtype, std::span<const std::byte> bytes, int64_t elements) {
  if (dtype == DType::int32) {
    std::vector<int32_t> integers(elements);
    std::memcpy(integers.data(), bytes.data(), bytes.size());
    return {integers.begin(), integers.end()};
  }
  std::vector<float> floats(elements);
  convert(dtype, bytes.data(), DType::fp32, floats.data(), elements);
  return {floats.begin(), floats.end()};
}

Values decode_minimums(DType dtype, std::span<const std::byte> bytes, int64_t elements) {
  Values minimums;
  if (!traits_of(dtype).block.minimum_at) return minimums;
  for (int64_t index = 0; index < elements / CK_RUN_LENGTH; ++index) {
    ck_level_run run;
    ck_read_levels(static_cast<ck_dtype>(dtype), bytes.data(), index, &run);
    for (const uint8_t sub_minimum : run.sub_minimums)
      minimums.insert(minimums.end(), CK_RUN_LENGTH / 2, run.dmin * static_cast<float>(sub_minimum));
  }
  return minimums;
}

Values rounded(DType dtype, std::span<const double> values) {
  if (dtype == DType::q8_0) return rounded_to_q8_0(values);
  return decode(dtype, encode(dtype, values), std::ssize(values));
}

std::vector<Range> ranges_of(DType dtype, std::span<const Estimate> estimates) {
  // Subnormals may be read or written as zero. This covers them, times any factor that cases have.
  constexpr double flushed = 0x1p-110;
  Values ends;
  ends.reserve(2 * estimates.size());
  for (const auto& [value, error] : estimates) {
    const double margin = std::isfinite(value) && !std::isnan(error) ? error + flushed : 0;
    ends.push_back(value - margin);
    ends.push_back(value + margin);
  }
  // A reference gives quantised state as it is stored.
  ends = rounded(is_quantized(dtype) ? DType::fp32 : dtype, ends);
  std::vector<Range> ranges(estimates.size());
  for (size_t i = 0; i < ranges.size(); ++i) ranges[i] = {ends[2 * i], ends[2 * i + 1]};
  return ranges;
}

}  // namespace ck::conformance
