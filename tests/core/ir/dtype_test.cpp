#include "ir/dtype.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include <ckernel/levels.h>

#include "helpers/testing.hpp"
#include "ir/random_blocks.hpp"

namespace ck::test {
namespace {

struct Format {
  int mantissa_bits;
  int bias;
  uint16_t infinity;
  float (*widen)(uint16_t);
  uint16_t (*narrow)(float);

  // The value by IEEE 754's formula. For the bits of infinity it gives the next step after the largest
  // number.
  double value(int bits) const {
    const int exponent = bits >> mantissa_bits;
    const int mantissa = bits & ((1 << mantissa_bits) - 1);
    return std::ldexp(exponent == 0 ? mantissa : mantissa + (1 << mantissa_bits),
                      std::max(exponent, 1) - bias - mantissa_bits);
  }
};

const Format formats[] = {{7, 127, 0x7F80, ck_bf16_to_fp32, ck_fp32_to_bf16},
                          {10, 15, 0x7C00, ck_fp16_to_fp32, ck_fp32_to_fp16}};

}  // namespace

BOOST_AUTO_TEST_SUITE(dtypes)

BOOST_AUTO_TEST_CASE(every_16_bit_value_is_exact_and_every_tie_goes_to_even) {
  for (const Format& format : formats) {
    int wrong = 0;
    for (int bits = 0; bits < format.infinity; ++bits) {
      const auto value = static_cast<float>(format.value(bits));
      const auto tie = static_cast<float>((format.value(bits) + format.value(bits + 1)) / 2);
      const bool right = format.widen(bits) == value && format.widen(bits | 0x8000) == -value &&
                         format.narrow(value) == bits && format.narrow(-value) == (bits | 0x8000) &&
                         format.narrow(tie) == bits + bits % 2 &&
                         format.narrow(std::nextafter(tie, 0.0F)) == bits &&
                         format.narrow(std::nextafter(tie, INFINITY)) == bits + 1;
      wrong += right ? 0 : 1;
    }
    BOOST_TEST(wrong == 0);
  }
}

BOOST_AUTO_TEST_CASE(nan_and_infinity_survive) {
  for (const Format& format : formats) {
    BOOST_TEST(std::isnan(format.widen(format.narrow(ck_fp32_from_bits(0x7F800001)))));
    BOOST_TEST(std::isnan(format.widen(format.narrow(ck_fp32_from_bits(0xFFFFFFFF)))));
    BOOST_TEST(format.widen(format.narrow(-INFINITY)) == -INFINITY);
  }
}

BOOST_AUTO_TEST_CASE(names_are_read_in_any_case_and_form) {
  BOOST_TEST((parse_dtype("F32") == DType::fp32 && parse_dtype("f16") == DType::fp16));
  BOOST_TEST((parse_dtype("BF16") == DType::bf16 && !parse_dtype("fp4") && !parse_dtype("")));
}

BOOST_AUTO_TEST_CASE(the_table_agrees_with_the_public_headers) {
  const std::vector<DType> all = dtypes_in(~ck_dtype_set{0});
  for (ck_dtype number = 0; number < all.size(); ++number) {
    const DTypeTraits& traits = traits_of(static_cast<DType>(number));
    BOOST_TEST(static_cast<ck_dtype>(traits.dtype) == number);
    BOOST_TEST((parse_dtype(traits.name) == traits.dtype));
    BOOST_TEST(traits.block.elements == ck_block_elements(number));
    BOOST_TEST(traits.block.bytes == ck_block_bytes(number));
    if (number <= CK_Q6_K) BOOST_TEST(traits.block.minimum_at.has_value() == (ck_zero_point(number) == 0));
  }
  BOOST_TEST(ck_block_bytes(all.size()) == 0);
  BOOST_TEST(quantized_dtypes == CK_DECODED_DTYPES);
}

BOOST_AUTO_TEST_CASE(fp8_has_the_values_that_e4m3_defines) {
  for (int code = 0; code < 256; ++code) {
    const int exponent = code >> 3 & 15;
    const float magnitude =
        std::ldexp(static_cast<float>(code % 8 + (exponent > 0 ? 8 : 0)), std::max(exponent, 1) - 10);
    const float scale = 0.3F;
    std::array<uint8_t, 36> block{};
    std::memcpy(block.data(), &scale, sizeof scale);
    block[sizeof scale + code % 32] = static_cast<uint8_t>(code);
    std::array<float, 32> values{};
    convert(DType::fp8, block.data(), DType::fp32, values.data(), std::ssize(values));
    const float value = values[code % 32];
    BOOST_TEST((code % 128 == 127 ? std::isnan(value) : value == (code < 128 ? scale : -scale) * magnitude),
               code);
  }
}

BOOST_AUTO_TEST_CASE(random_blocks_have_the_spread_that_is_asked_for_and_levels_give_their_values) {
  constexpr int64_t count = 16384;
  constexpr float deviation = 0.02F;
  for (const DType dtype : dtypes_in(quantized_dtypes)) {
    std::vector<std::byte> bytes(byte_size(dtype, count));
    RandomBlocks(dtype, deviation).write(7, 3, count / block_elements(dtype), bytes.data());
    std::vector<float> values(count);
    convert(dtype, bytes.data(), DType::fp32, values.data(), count);
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
    const double spread =
        std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count);
    // An exponent alone comes only within a factor of 1.5.
    BOOST_TEST((std::abs(mean) < deviation / 5 && spread > deviation / 1.5 && spread < deviation * 1.5),
               name_of(dtype));
    if ((bit(dtype) & CK_LEVEL_DTYPES) == 0) continue;
    ck_level_run run;
    ck_read_levels(static_cast<ck_dtype>(dtype), bytes.data(), 13, &run);
    for (int i = 0; i < CK_RUN_LENGTH; ++i) {
      const int half = i / 16;
      BOOST_TEST(values[13 * CK_RUN_LENGTH + i] ==
                 run.d * run.sub_scales[half] * run.levels[i] - run.dmin * run.sub_minimums[half]);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
