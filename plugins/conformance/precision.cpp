#include "conformance/precision.hpp"

#include <cstring>

namespace ck::conformance {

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

Values rounded(DType dtype, std::span<const double> values) {
  return decode(dtype, encode(dtype, values), std::ssize(values));
}

Values licensed_input(DType weights, const Values& input) {
  return weights == DType::bf16 ? rounded(DType::bf16, input) : input;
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
  ends = rounded(dtype, ends);
  std::vector<Range> ranges(estimates.size());
  for (size_t i = 0; i < ranges.size(); ++i) ranges[i] = {ends[2 * i], ends[2 * i + 1]};
  return ranges;
}

}  // namespace ck::conformance
