// Blocks are read back by the decoder, which gguf_file_test.cpp holds to the bits of the gguf package.
#include "ir/quantize_search.hpp"

#include <algorithm>
#include <cmath>

#include "helpers/testing.hpp"
#include "support/split_mix.hpp"

namespace ck::test {
namespace {

/// Each is the sum of four uniform numbers.
std::vector<float> bell_shaped(int64_t count, uint64_t seed, float scale = 0.0625F) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) {
    uint64_t sum = 0;
    for (int part = 0; part < 4; ++part) sum += split_mix(seed, i) >> (16 * part) & 0xFFFF;
    values[i] = (static_cast<float>(sum) / 65536 - 2) * scale;
  }
  return values;
}

std::vector<std::byte> blocks_of(DType dtype, std::span<const float> values,
                                 const float* importance = nullptr) {
  std::vector<std::byte> bytes(byte_size(dtype, std::ssize(values)));
  quantize_by_search(dtype, values.data(), importance, bytes.data(), std::ssize(values));
  return bytes;
}

std::vector<float> rounded(DType dtype, const std::vector<float>& values, const float* importance = nullptr) {
  std::vector<float> back(values.size());
  convert(dtype, blocks_of(dtype, values, importance).data(), DType::fp32, back.data(), std::ssize(back));
  return back;
}

/// The squared error of every `stride`th value, as a share of their squares.
double lost_share(const std::vector<float>& values, const std::vector<float>& back, size_t stride = 1) {
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < values.size(); i += stride) {
    errors += std::pow(double{values[i]} - back[i], 2);
    squares += std::pow(values[i], 2);
  }
  return errors / squares;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(searched_quantizers)

BOOST_AUTO_TEST_CASE(they_lose_less_than_those_of_llama_cpp) {
  const std::vector<float> values = bell_shaped(16384, 1);
  // What its quantize_row_*_ref lose of these values.
  for (const auto& [dtype, theirs] : {std::pair(DType::q5_0, 0.0016748),
                                      {DType::q5_1, 0.0013378},
                                      {DType::q4_k, 0.0048064},
                                      {DType::q5_k, 0.0012139},
                                      {DType::q6_k, 0.0002890}})
    BOOST_TEST(lost_share(values, rounded(dtype, values)) < theirs, name_of(dtype));
}

BOOST_AUTO_TEST_CASE(a_block_depends_on_its_own_values_alone) {
  const std::vector<float> values = bell_shaped(1280, 2);
  for (const DType dtype : dtypes_in(searched_dtypes)) {
    std::vector<std::byte> one_by_one;
    for (size_t first = 0; first < values.size(); first += block_elements(dtype))
      std::ranges::copy(blocks_of(dtype, std::span(values).subspan(first, block_elements(dtype))),
                        std::back_inserter(one_by_one));
    std::vector<std::byte> converted(one_by_one.size(), std::byte{0xFF});
    convert(DType::fp32, values.data(), dtype, converted.data(), std::ssize(values));
    BOOST_TEST((one_by_one == converted), name_of(dtype));
  }
}

BOOST_AUTO_TEST_CASE(zeros_stay_zeros_and_constants_stay_close) {
  for (const DType dtype : dtypes_in(searched_dtypes)) {
    for (const float value : {0.0F, 1e-42F, -1e-30F, 1e-12F})
      BOOST_TEST(std::ranges::count(rounded(dtype, std::vector(256, value)), 0.0F) == 256, name_of(dtype));
    for (const float value : {1.0F, -1.0F, 0.03F, -700.0F, 60000.0F, -60000.0F}) {
      const std::vector values(256, value);
      BOOST_TEST(lost_share(values, rounded(dtype, values)) < 1e-4, name_of(dtype) << " " << value);
    }
  }
}

BOOST_AUTO_TEST_CASE(no_value_is_off_by_more_than_two_steps_of_the_largest_in_its_block) {
  for (uint64_t seed = 0; seed < 120; ++seed) {
    std::vector<float> values = bell_shaped(256, seed, std::ldexp(1.0F, static_cast<int>(seed % 40) - 32));
    for (size_t i = 0; i < values.size(); ++i) {
      const uint64_t run = split_mix(~seed, i / 32);
      if (run % 3 == 0) values[i] = run % 2 == 0 ? std::abs(values[i]) : -std::abs(values[i]);
      if (run % 5 == 0) values[i] *= i % 32 == seed % 32 ? 100 : 0.01F;
      if (run % 7 == 0 && i % 32 > run % 3) values[i] = 0;
    }
    const float largest = std::abs(std::ranges::max(values, {}, [](float x) { return std::abs(x); }));
    for (const DType dtype : dtypes_in(searched_dtypes)) {
      const std::vector<float> back = rounded(dtype, values);
      const float step = largest / (dtype == DType::q4_k ? 7.5F : 15.0F) + 0x1p-21F;
      BOOST_TEST(
          std::ranges::equal(values, back, [&](float a, float b) { return std::abs(a - b) <= 2 * step; }),
          name_of(dtype) << " " << seed);
    }
  }
}

BOOST_AUTO_TEST_CASE(an_important_value_is_rounded_with_more_care) {
  const std::vector<float> values = bell_shaped(8192, 3);
  std::vector<float> importance(values.size(), 1);
  for (size_t i = 0; i < values.size(); i += 32) importance[i] = 1000;
  for (const DType dtype : dtypes_in(searched_dtypes)) {
    const std::vector<float> plain = rounded(dtype, values);
    const std::vector<float> weighed = rounded(dtype, values, importance.data());
    BOOST_TEST(lost_share(values, weighed, 32) < lost_share(values, plain, 32) / 2, name_of(dtype));
    BOOST_TEST(lost_share(values, weighed) < lost_share(values, plain) * 2, name_of(dtype));
  }
}

BOOST_AUTO_TEST_CASE(a_value_that_is_not_finite_or_too_large_is_refused) {
  for (const DType dtype : dtypes_in(searched_dtypes)) {
    for (const float value : {std::nanf(""), INFINITY, -INFINITY, 1e9F, -3e38F}) {
      std::vector<float> values(512, 1);
      values[500] = value;
      BOOST_TEST(fails_with("cannot be quantised", [&] { blocks_of(dtype, values); }));
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
