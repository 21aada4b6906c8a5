// The fixtures of the families hold these formats to transformers. Here are the other shapes and the faults.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <random>

#include <fmt/format.h>

#include "formats/safetensors.hpp"
#include "formats/safetensors_scaled.hpp"
#include "helpers/tensors.hpp"
#include "helpers/testing.hpp"
#include "helpers/weights.hpp"
#include "support/arithmetic.hpp"

namespace ck::test {
namespace {

struct RawTensor {
  std::string name;
  std::string type;
  Shape shape;
  std::vector<std::byte> bytes;
};

StoredTensors joined_from(const fs::path& file, const std::vector<RawTensor>& raw, ScaleBlock block) {
  std::vector<std::string> entries;
  std::string data;
  for (const auto& [name, type, shape, bytes] : raw) {
    entries.push_back(fmt::format(R"("{}": {{"dtype": "{}", "shape": {}, "data_offsets": [{}, {}]}})", name,
                                  type, describe(shape), data.size(), data.size() + bytes.size()));
    data.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  const std::string header = fmt::format("{{{}}}", fmt::join(entries, ","));
  const uint64_t size = header.size();
  std::ofstream(file, std::ios::binary)
      << std::string_view(reinterpret_cast<const char*>(&size), sizeof size) << header << data;
  ByName<StoredTensor> tensors = list_safetensors(file);
  join_scales(tensors, [=] { return block; });
  return {file, std::move(tensors)};
}

/// None is E4M3's NaN.
RawTensor random_codes(const std::string& name, const std::string& type, const Shape& shape) {
  std::mt19937 random(element_count(shape));
  std::vector<std::byte> bytes(element_count(shape));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() % 127 + random() % 2 * 128);
  return {name, type, shape, bytes};
}

/// Scale i is i % 200 + 1.
RawTensor counting_scales(const std::string& name, const Shape& shape, DType dtype = DType::fp32) {
  std::vector<float> values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 200 + 1);
  return {name, dtype == DType::fp32 ? "F32" : "BF16", shape, tensor_of(values, shape, dtype).bytes};
}

float value_of_code(unsigned code, int fraction_bits, int exponent_bits) {
  const unsigned fraction = code % (1U << fraction_bits);
  const int exponent = static_cast<int>((code >> fraction_bits) % (1U << exponent_bits));
  const auto digits = static_cast<float>(exponent == 0 ? fraction : fraction + (1U << fraction_bits));
  const float size =
      std::ldexp(digits, std::max(exponent, 1) - (1 << (exponent_bits - 1)) + 1 - fraction_bits);
  return code >> (fraction_bits + exponent_bits) == 0 ? size : -size;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(scaled_tensors)

BOOST_AUTO_TEST_CASE(fp8_has_a_scale_for_each_block_row_matrix_or_stack) {
  struct Form {
    Shape codes;
    Shape scales;
    ScaleBlock block;
    DType dtype;
  };
  const TempDir dir;
  for (const auto& [shape, grid, block, dtype] :
       std::vector<Form>{{{130, 160}, {2, 2}, {128, 128}, DType::fp8},
                         {{3, 21, 96}, {3, 3, 2}, {8, 64}, DType::fp8},
                         {{21, 70}, {3, 3}, {8, 32}, DType::fp32},
                         {{9, 64}, {3, 4}, {4, 16}, DType::fp32},
                         {{1500, 32}, {1500, 1}, {1, 32}, DType::fp8},
                         {{5, 33}, {5}, {1, 33}, DType::fp32},
                         {{3, 5, 32}, {3}, {5, 32}, DType::fp8},
                         {{3, 5, 32}, {}, {5, 32}, DType::fp8}}) {
    const RawTensor codes = random_codes("m.weight", "F8_E4M3", shape);
    const int64_t rows = shape[shape.size() - 2];
    const int64_t columns = shape.back();
    std::vector<float> expected;
    for (int64_t i = 0; i < element_count(shape); ++i) {
      const int64_t down = i / columns / rows * ceil_div(rows, block.rows) + i / columns % rows / block.rows;
      const int64_t scale = down * ceil_div(columns, block.columns) + i % columns / block.columns;
      expected.push_back(static_cast<float>(grid.empty() ? 1 : scale % 200 + 1) *
                         value_of_code(std::to_integer<unsigned>(codes.bytes[i]), 3, 4));
    }
    for (const DType scale_type : {DType::fp32, DType::bf16}) {
      const StoredTensors stored =
          joined_from(dir.path() / "w",
                      {codes, counting_scales("m.weight_scale_inv", grid, scale_type),
                       counting_scales("m.activation_scale", {})},
                      block);
      BOOST_TEST(stored.tensors().size() == 1);
      BOOST_TEST((stored.at("m.weight").dtype == dtype));
      for (const int64_t batch : {2, 2000})
        BOOST_TEST((read_all(stored, {.name = "m.weight", .dtype = dtype}, shape, batch) == expected),
                   describe(shape));
    }
  }
}

BOOST_AUTO_TEST_CASE(the_shards_of_a_table_share_its_scale) {
  const TempDir dir;
  const RawTensor ones{"t.shard_0.weight", "F8_E4M3", {1, 2}, {std::byte{0x38}, std::byte{0xB8}}};
  const RawTensor twos{"t.shard_1.weight", "F8_E4M3", {1, 2}, {std::byte{0x40}, std::byte{0xC0}}};
  const auto stored =
      joined_from(dir.path() / "w", {ones, twos, {"t.weight_scale", "F8_E8M0", {1}, {std::byte{129}}}}, {});
  const Buffer table{.source = Source{.tensor = "t.shard_{}.weight", .pieces = 2}};
  BOOST_TEST((read_all(stored, table, {2, 2}, 1) == std::vector<float>{4, -4, 8, -8}));
}

BOOST_AUTO_TEST_CASE(mxfp4_has_neighbours_in_a_byte) {
  const TempDir dir;
  const RawTensor codes = random_codes("w_blocks", "U8", {2, 4100, 3, 16});
  RawTensor scales = random_codes("w_scales", "U8", {2, 4100, 3});
  for (std::byte& exponent : scales.bytes) exponent = (exponent & std::byte{15}) | std::byte{112};
  std::vector<float> expected;
  for (size_t i = 0; i < 2 * codes.bytes.size(); ++i) {
    const unsigned code = std::to_integer<unsigned>(codes.bytes[i / 2]) >> (i % 2 * 4) & 15U;
    expected.push_back(
        std::ldexp(value_of_code(code, 1, 2), std::to_integer<int>(scales.bytes[i / 32]) - 127));
  }
  const StoredTensors stored = joined_from(dir.path() / "w", {codes, scales}, {});
  BOOST_TEST(stored.tensors().size() == 1);
  BOOST_TEST((read_all(stored, {.name = "w", .dtype = DType::mxfp4}, {2, 4100, 96}, 1) == expected));
}

BOOST_AUTO_TEST_CASE(codes_are_never_read_without_scales_that_fit) {
  const TempDir dir;
  const RawTensor fp8 = random_codes("w", "F8_E4M3", {64, 64});
  const RawTensor fp4 = random_codes("w_blocks", "U8", {64, 2, 16});
  const std::vector<std::pair<std::vector<RawTensor>, std::string_view>> cases{
      {{fp8}, "scales 'w_scale_inv' are missing"},
      {{fp8, counting_scales("w_scale_inv", {3, 2})}, "scales of shape [3, 2] do not fit"},
      {{fp8, counting_scales("w_scale_inv", {0, 2})}, "do not fit"},
      {{fp8, counting_scales("w_scale_inv", {2, 2, 2})}, "do not fit"},
      {{fp8, random_codes("w_scale_inv", "I8", {2, 2})}, "scales of I8"},
      {{random_codes("w", "F8_E5M2", {64, 64}), counting_scales("w_scale_inv", {})}, "is F8_E5M2"},
      {{fp4}, "scales 'w_scales' are missing"},
      {{fp4, random_codes("w_scales", "U8", {64, 3})}, "do not fit its scales"},
      {{fp4, counting_scales("w_scales", {64, 2})}, "do not fit its scales, F32"},
  };
  for (const auto& bad : cases) {
    const StoredTensors stored = joined_from(dir.path() / "w", bad.first, {32, 32});
    BOOST_TEST(fails_with(bad.second, [&] { stored.open({.name = "w"}, {64, 64}); }));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
