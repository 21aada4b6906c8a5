#include <array>
#include <cmath>
#include <numeric>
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
    const Source source{.tensor = "t",
                        .transpose = round % 2 == 1,
                        .first_row = up_to(total_rows - rows + 1) - 1,
                        .total_rows = total_rows};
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

BOOST_AUTO_TEST_CASE(any_runs_of_any_stack_read_whole_or_in_pieces) {
  const TempDir dir;
  std::mt19937 random(4);
  const auto up_to = [&](int64_t limit) { return 1 + static_cast<int64_t>(random() % limit); };
  for (int round = 0; round < 96; ++round) {
    const bool in_pieces = round % 2 == 1;
    const bool of_vectors = round / 2 % 3 == 0;
    const bool interleaved = round / 6 % 2 == 1;
    const int64_t members = up_to(4);
    const int64_t columns = of_vectors ? 1 : up_to(round % 8 < 4 ? 40 : 900);
    const int64_t runs = up_to(12);
    Source source{.tensor = in_pieces ? "t.{}.w" : "t",
                  .pieces = in_pieces ? members : 0,
                  .transpose = round / 2 % 3 == 1,
                  .first_row = up_to(3) - 1,
                  .run_rows = up_to(3) * (interleaved ? 2 : 1),
                  .interleaved_heads = interleaved ? runs : 0};
    source.run_stride = source.run_rows + up_to(4) - 1;
    source.total_rows = source.first_row + runs * source.run_stride;
    if (of_vectors) source.row_axis = 1;
    std::vector<int64_t> taken;
    for (int64_t start = source.first_row; start < source.total_rows; start += source.run_stride) {
      for (int64_t i = 0; i < source.run_rows; i += interleaved ? 2 : 1) taken.push_back(start + i);
      for (int64_t i = 1; interleaved && i < source.run_rows; i += 2) taken.push_back(start + i);
    }
    const Shape each =
        source.transpose ? Shape{columns, source.total_rows} : Shape{source.total_rows, columns};
    ByName<Tensor> tensors;
    std::vector<float> all;
    std::vector<float> expected;
    for (int64_t member = 0; member < members; ++member) {
      std::vector<float> stored(element_count(each));
      for (float& value : stored) value = static_cast<float>(up_to(256));
      for (const int64_t row : taken) {
        for (int64_t i = 0; i < columns; ++i)
          expected.push_back(stored[source.transpose ? i * source.total_rows + row : row * columns + i]);
      }
      tensors["t." + std::to_string(member) + ".w"] = tensor_of(stored, each, float_types[random() % 3]);
      all.insert(all.end(), stored.begin(), stored.end());
    }
    tensors["t"] = tensor_of(all, {members, each[0], each[1]}, float_types[random() % 3]);
    write_tensors(dir.path() / "w", tensors);
    Shape shape{members, std::ssize(taken)};
    if (!of_vectors) shape.push_back(columns);
    const Buffer weight{.dtype = float_types[random() % 3], .source = source};
    BOOST_TEST((read_all(stored_in(dir.path() / "w"), weight, shape, up_to(3)) == expected), round);
  }
}

BOOST_AUTO_TEST_CASE(interleaved_heads_of_any_size_are_read_any_rows_at_a_time) {
  const TempDir dir;
  std::mt19937 random(5);
  const auto up_to = [&](int64_t limit) { return 1 + static_cast<int64_t>(random() % limit); };
  for (int round = 0; round < 18; ++round) {
    const int64_t heads = up_to(4);
    const int64_t head_rows = 2 * up_to(30);
    const Shape shape{heads * head_rows, up_to(round % 2 == 0 ? 50 : 2500)};
    std::vector<float> stored(element_count(shape));
    for (float& value : stored) value = static_cast<float>(up_to(256));
    std::vector<float> expected;
    for (int64_t half = 0; half < 2 * heads; ++half) {
      for (int64_t row = half % 2; row < head_rows; row += 2)
        std::copy_n(&stored[(half / 2 * head_rows + row) * shape[1]], shape[1], std::back_inserter(expected));
    }
    write_tensors(dir.path() / "w", {{"t", tensor_of(stored, shape, float_types[round % 3])}});
    const Buffer weight{.dtype = float_types[round / 3 % 3],
                        .source = Source{.tensor = "t", .interleaved_heads = heads}};
    BOOST_TEST((read_all(stored_in(dir.path() / "w"), weight, shape, up_to(shape[0])) == expected), round);
  }
}

BOOST_AUTO_TEST_CASE(a_table_is_read_across_shards_of_any_size) {
  const TempDir dir;
  write_tensors(dir.path() / "w", {{"s0", tensor_of({0, 1, 2, 3, 4, 5}, {3, 2}, DType::bf16)},
                                   {"s1", tensor_of({6, 7}, {1, 2}, DType::bf16)},
                                   {"s2", tensor_of({8, 9, 10, 11}, {2, 2}, DType::fp16)}});
  const auto checkpoint = stored_in(dir.path() / "w");
  const Buffer table{.source = Source{.tensor = "s{}", .pieces = 3}};
  std::vector<float> expected(12);
  std::iota(expected.begin(), expected.end(), 0.0F);
  for (const int64_t batch : {1, 2, 6}) BOOST_TEST((read_all(checkpoint, table, {6, 2}, batch) == expected));
  BOOST_TEST(fails_with("tensor 's0' has shape [3, 2]", [&] { checkpoint.check(table, {4, 3}); }));
  BOOST_TEST(fails_with("3 pieces do not make a stack of 2", [&] { checkpoint.check(table, {2, 3, 2}); }));
  BOOST_TEST((checkpoint.stored_dtype(table) == DType::fp32));
  BOOST_TEST((checkpoint.stored_dtype({.source = Source{.tensor = "s{}", .pieces = 2}}) == DType::bf16));
}

BOOST_AUTO_TEST_CASE(axes_of_one_are_ignored_and_transforms_keep_fp32) {
  const TempDir dir;
  write_tensors(dir.path() / "w", {{"taps", tensor_of({1, 2, 3, 4, 5, 6}, {3, 1, 2}, DType::bf16)},
                                   {"scalar", tensor_of({0x1p-12F}, {}, DType::bf16)}});
  const auto checkpoint = stored_in(dir.path() / "w");
  BOOST_TEST((read_all(checkpoint, {.name = "taps"}, {3, 2}, 2) == std::vector<float>{1, 2, 3, 4, 5, 6}));
  BOOST_TEST(fails_with("has shape [3, 1, 2]", [&] { checkpoint.check({.name = "taps"}, {2, 3}); }));
  const auto scalar = [&](Transform transform) {
    return read_all(checkpoint, {.source = Source{.tensor = "scalar", .transform = transform}}, {1}, 1)[0];
  };
  BOOST_TEST(scalar(Transform::plus_one) == 1 + 0x1p-12F);
  BOOST_TEST(scalar(Transform::minus_exp) == static_cast<float>(-std::exp(0x1p-12)));
}

BOOST_AUTO_TEST_CASE(a_source_must_fit_its_tensor) {
  const TempDir dir;
  write_tensors(dir.path() / "w", {{"v", tensor_of({1, 2, 3, 4}, {4}, DType::fp16)},
                                   {"v0", tensor_of({1, 2, 3}, {3}, DType::fp16)},
                                   {"ids", {DType::int32, {2}, std::vector<std::byte>(8)}}});
  const auto checkpoint = stored_in(dir.path() / "w");
  BOOST_TEST((read_all(checkpoint, {.name = "v"}, {4}, 3) == std::vector<float>{1, 2, 3, 4}));
  BOOST_TEST((read_all(checkpoint, {.source = Source{.tensor = "v", .first_row = 2, .total_rows = 4}}, {2},
                       1) == std::vector<float>{3, 4}));

  const std::vector<std::pair<Source, std::string_view>> cases{
      {{"absent"}, "tensor 'absent' is missing"},
      {{"ids"}, "tensor 'ids' is I32"},
      {{"v"}, "has shape [4], but the model needs [2]"},
      {{.tensor = "v", .first_row = 3, .total_rows = 4}, "do not fit"},
      {{.tensor = "v", .first_row = -1, .total_rows = 4}, "do not fit"},
      {{.tensor = "v", .first_row = 1}, "do not fit"},
      {{.tensor = "v", .transpose = true, .total_rows = 4}, "only a matrix"},
      {{.tensor = "v", .first_row = 1, .total_rows = 4, .run_rows = 1, .run_stride = 3}, "do not fit"},
      {{.tensor = "v", .total_rows = 4, .run_rows = 3, .run_stride = 4}, "are not runs of 3"},
      {{.tensor = "v", .row_axis = 1}, "has no axis 1"},
      {{.tensor = "v", .pieces = 2}, "has no {}"},
      {{.tensor = "v{}", .pieces = 2}, "tensor 'v1' is missing"},
      {{.tensor = "v{}", .pieces = 1}, "have 3 rows in all, but the model needs 2"},
  };
  for (const auto& bad : cases) {
    BOOST_TEST(fails_with(bad.second, [&] { checkpoint.open({.source = bad.first}, {2}); }));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
