// avx512/isa.hpp in plain C++, lane by lane. That file says what each function does.
#pragma once

#include <pmmintrin.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include <ckernel/dtype.h>

namespace ck::simd {

inline constexpr int64_t backend_priority = 200;
inline constexpr int lanes = 16;
inline constexpr int vector_registers = 32;
inline constexpr bool widening_costs_fma = true;

struct Vec {
  float lane[lanes];
  float operator[](int i) const { return lane[i]; }
};

/// Out of line, or the unrolled kernels would take minutes to compile.
[[gnu::noinline, gnu::flatten]] Vec each(const auto& value_of_lane) {
  Vec result;
  for (int i = 0; i < lanes; ++i) result.lane[i] = value_of_lane(i);
  return result;
}

// clang-format off
inline Vec operator+(const Vec& a, const Vec& b) { return each([&](int i) { return a[i] + b[i]; }); }
inline Vec operator-(const Vec& a, const Vec& b) { return each([&](int i) { return a[i] - b[i]; }); }
inline Vec operator*(const Vec& a, const Vec& b) { return each([&](int i) { return a[i] * b[i]; }); }
inline Vec operator/(const Vec& a, const Vec& b) { return each([&](int i) { return a[i] / b[i]; }); }
inline Vec max(const Vec& a, const Vec& b) { return each([&](int i) { return a[i] > b[i] ? a[i] : b[i]; }); }
inline Vec min(const Vec& a, const Vec& b) { return each([&](int i) { return a[i] < b[i] ? a[i] : b[i]; }); }
inline Vec sqrt(const Vec& value) { return each([&](int i) { return std::sqrt(value[i]); }); }
inline Vec round(const Vec& value) { return each([&](int i) { return std::rint(value[i]); }); }
inline Vec splat(float value) { return each([&](int /*i*/) { return value; }); }
inline float first_lane(const Vec& value) { return value[0]; }
// clang-format on

inline Vec load_first(const float* from, int count) {
  return each([&](int i) { return i < count ? from[i] : 0; });
}
inline void store_first(float* to, const Vec& value, int count) {
  std::memcpy(to, value.lane, count * sizeof *to);
}
inline Vec keep_first(const Vec& value, int count) { return load_first(value.lane, count); }
inline Vec load(const float* from) { return load_first(from, lanes); }
inline void store(float* to, const Vec& value) { store_first(to, value, lanes); }

inline Vec load_fp16(const uint16_t* from) {
  return each([&](int i) { return ck_fp16_to_fp32(from[i]); });
}
inline void store_fp16(uint16_t* to, const Vec& value) {
  for (int i = 0; i < lanes; ++i) to[i] = ck_fp32_to_fp16(value[i]);
}

inline Vec load_bf16(const uint16_t* from, int count) {
  return each([&](int i) { return i < count ? ck_bf16_to_fp32(from[i]) : 0; });
}
inline void store_bf16(uint16_t* to, const Vec& value, int count) {
  for (int i = 0; i < count; ++i) to[i] = ck_fp32_to_bf16(value[i]);
}
inline void load_bf16_pairs(const uint16_t* from, Vec& even, Vec& odd) {
  even = each([&](int i) { return ck_bf16_to_fp32(from[2 * i]); });
  odd = each([&](int i) { return ck_bf16_to_fp32(from[2 * i + 1]); });
}

inline Vec fma(const Vec& a, const Vec& b, const Vec& c) {
  return each([&](int i) { return std::fma(a[i], b[i], c[i]); });
}
inline Vec if_less(const Vec& a, const Vec& b, const Vec& then, const Vec& otherwise) {
  return each([&](int i) { return a[i] < b[i] ? then[i] : otherwise[i]; });
}
inline Vec power_of_two(const Vec& exponent) {
  return each(
      [&](int i) { return ck_fp32_from_bits((static_cast<uint32_t>(std::lrint(exponent[i])) + 127) << 23); });
}

inline uint32_t flush_subnormals() {
  const uint32_t mode = _mm_getcsr();
  _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  return mode;
}
inline void restore_float_mode(uint32_t mode) { _mm_setcsr(mode); }

inline float reduce(Vec value, auto combine) {
  for (int away = lanes / 2; away > 0; away /= 2) {
    value = combine(value, each([&](int i) { return value[i ^ away]; }));
  }
  return first_lane(value);
}

inline void transpose(Vec (&rows)[lanes]) {
  for (int i = 0; i < lanes; ++i) {
    for (int j = 0; j < i; ++j) std::swap(rows[i].lane[j], rows[j].lane[i]);
  }
}

using Words [[gnu::vector_size(4 * lanes)]] = uint32_t;

[[gnu::noinline]] Words each_word(const auto& value_of_lane) {
  Words result{};
  for (int i = 0; i < lanes; ++i) result[i] = value_of_lane(i);
  return result;
}

/// Byte `first` of `a`, unsigned, times that of `b`, signed, plus the same for the next byte.
inline int pair_product(uint32_t a, uint32_t b, int first) {
  const auto product = [&](int shift) {
    return static_cast<uint8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
  };
  return product(8 * first) + product(8 * first + 8);
}
inline uint32_t two_shorts(uint32_t low, uint32_t high) { return (low & 0xFFFFU) | high << 16; }

inline Vec to_floats(const Words& value) {
  return each([&](int i) { return static_cast<float>(static_cast<int32_t>(value[i])); });
}
inline Words load_bytes(const void* from) {
  return each_word([&](int i) { return int{static_cast<const int8_t*>(from)[i]}; });
}
inline Words multiply_bytes(const Words& a, const Words& b) {
  return each_word([&](int i) {
    const auto saturated = [&](int first) {
      return std::clamp(pair_product(a[i], b[i], first), INT16_MIN, INT16_MAX);
    };
    return two_shorts(saturated(0), saturated(2));
  });
}
inline Words add_shorts(const Words& a, const Words& b) {
  return each_word([&](int i) { return two_shorts(a[i] + b[i], (a[i] >> 16) + (b[i] >> 16)); });
}
inline Words multiply_shorts(const Words& a, const Words& b) {
  return each_word([&](int i) {
    const auto product = [&](int shift) {
      return static_cast<int16_t>(a[i] >> shift) * static_cast<int16_t>(b[i] >> shift);
    };
    return static_cast<uint32_t>(product(0)) + static_cast<uint32_t>(product(16));
  });
}
inline Words high_bytes(const Words& value) { return value >> 8 & 0x00FF00FFU; }
inline Words multiply_signed_bytes(const Words& a, const Words& b) {
  return each_word([&](int i) {
    const auto product = [&](int shift) {
      return static_cast<int8_t>(a[i] >> shift) * static_cast<int8_t>(b[i] >> shift);
    };
    return two_shorts(product(0) + product(8), product(16) + product(24));
  });
}
inline Words load_table(const void* from) {
  uint32_t table[4];
  std::memcpy(table, from, sizeof table);
  return each_word([&](int i) { return table[i % 4]; });
}
inline Words look_up(const Words& table, const Words& places) {
  return each_word([&](int i) {
    uint32_t found = 0;
    for (int shift = 0; shift < 32; shift += 8) {
      const uint32_t place = places[i] >> shift & 255;
      if (place < 128) found |= (table[i / 4 * 4 + place % 16 / 4] >> (place % 4 * 8) & 255) << shift;
    }
    return found;
  });
}
inline Words gather(const uint32_t* table, const Words& index) {
  return each_word([&](int i) { return table[index[i]]; });
}
inline Vec low_fp16(const Words& value) {
  return each([&](int i) { return ck_fp16_to_fp32(static_cast<uint16_t>(value[i])); });
}
inline void widen_fp16(const Words& halves, Vec& first, Vec& second) {
  uint16_t values[2 * lanes];
  std::memcpy(values, &halves, sizeof values);
  first = load_fp16(values);
  second = load_fp16(values + lanes);
}
inline void pin(auto& /*value*/) {}
inline void store_int8(int8_t* to, const Vec& value) {
  for (int i = 0; i < lanes; ++i) to[i] = static_cast<int8_t>(std::lrint(value[i]));
}

}  // namespace ck::simd
