#include <array>
#include <random>

#include "formats/safetensors.hpp"
#include "helpers/tensors.hpp"
#include "helpers/testing.hpp"
#include "helpers/weights.hpp"

namespace ck::test {
namespace {

constexpr std::array float_types{DType::fp32, DType::bf16, DType::fp16};

StoredTensors stored_in(const fs::path& file) { return {file, list_safetensors(file)}; }

}  // namespace

BOOST_AUTO_TEST_SUITE(stored_tensors)

BOOST_AUTO_TEST_CASE(any_slice_of_any_layout_reads_in_any_dtype) {
  const TempDir dir;
  std::mt19937 random(2);
  const auto up_to = [&](int64_t limit) { return 1 + static_cast<int64_t>(random() % limit); };
  for (int round = 0; round < 36; ++round) {
    const int64_t total_rows = up_to(300);
    const int64_t columns = up_to(300);
    const int64_t rows = up_to(total_rows);
    const Source source{"t", round % 2 == 1, up_to(total_rows - rows + 1) - 1, total_rows};
    std::vector<float> stored(total_rows * columns);
    for (float& value : stored) value = static_cast<float>(up_to(256));  // Exact in every dtype.
    std::vector<float> expected;
    for (int64_t row = source.first_row; row < source.first_row + rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        expected.push_back(stored[source.transpose ? column * total_rows + row : row * columns + column]);
      }
    }
    const Shape shape = source.transpose ? Shape{columns, total_rows} : Shape{total_rows, columns};
    write_tensors(dir.path() / "w", {{"t", tensor_of(stored, shape, float_types[round / 2 % 3])}});
    const Buffer weight{.dtype = float_types[round / 6 % 3], .source = source};
    BOOST_TEST((read_all(stored_in(dir.path() / "w"), weight, {rows, columns}, up_to(400)) == expected));
  }
}

BOOST_AUTO_TEST_CASE(blocks_run_along_the_rows_of_a_matrix_that_is_stored_transposed) {
  constexpr int64_t rows = 5;
  constexpr int64_t columns = 96;
  std::vector<float> values(rows * columns);
  std::vector<float> transposed(values.size());
  std::mt19937 random(3);
  for (int64_t i = 0; i < rows * columns; ++i) {
    values[i] = transposed[i % columns * rows + i / columns] = std::normal_distribution<float>()(random);
  }
  const TempDir dir;
  write_tensors(dir.path() / "w", {{"plain", tensor_of(values, {rows, columns}, DType::bf16)},
                                   {"transposed", tensor_of(transposed, {columns, rows}, DType::bf16)}});
  const auto checkpoint = stored_in(dir.path() / "w");
  for (const DType dtype : {DType::q8_0, DType::q4_0}) {
    BOOST_TEST(
        (read_all(checkpoint, {.dtype = dtype, .source = Source{.tensor = "transposed", .transpose = true}},
                  {rows, columns},
                  2) == read_all(checkpoint, {.name = "plain", .dtype = dtype}, {rows, columns}, rows)));
  }
}

BOOST_AUTO_TEST_CASE(a_source_must_fit_its_tensor) {
  const TempDir dir;
  write_tensors(dir.path() / "w", {{"v", tensor_of({1, 2, 3, 4}, {4}, DType::fp16)},
                                   {"ids", {DType::int32, {2}, std::vector<std::byte>(8)}}});
  const auto checkpoint = stored_in(dir.path() / "w");
  BOOST_TEST((read_all(checkpoint, {.name = "v"}, {4}, 3) == std::vector<float>{1, 2, 3, 4}));
  BOOST_TEST((read_all(checkpoint, {.source = Source{.tensor = "v", .first_row = 2, .total_rows = 4}}, {2},
                       1) == std::vector<float>{3, 4}));

  const std::vector<std::pair<Source, std::string_view>> cases{
      {{"absent"}, "tensor 'absent' is missing"},
      {{"ids"}, "tensor 'ids' is I32"},
      {{"v"}, "has shape [4], but the model needs [2]"},
      {{"v", false, 3, 4}, "do not fit"},
      {{"v", false, -1, 4}, "do not fit"},
      {{"v", false, 1, 0}, "do not fit"},
      {{"v", true, 0, 4}, "only a matrix"},
  };
  for (const auto& bad : cases) {
    BOOST_TEST(fails_with(bad.second, [&] { checkpoint.open({.source = bad.first}, {2}); }));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
