#include "ops/column_weights.hpp"

#include <cmath>

#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"
#include "helpers/weights.hpp"
#include "support/split_mix.hpp"

namespace ck::test {
namespace {

constexpr int64_t side = 256;
constexpr int64_t with_large_gain = 5;
constexpr int64_t small_in_up = 70;

/// The weights of gated_mlp(), with a sign of a large input in two columns.
struct MarkedColumns final : WeightSource {
  DType stored = DType::fp32;
  float first_of_up = 0;

  float value(const std::string& name, int64_t index) const {
    if (name == "gamma") return index == with_large_gain ? 20 : 1;
    if (name == "w_up" && index == 0) return first_of_up;
    const float uniform = static_cast<float>(split_mix(seed_for(name, 0), index) % 2001) / 1000 - 1;
    return name == "w_up" && index % side == small_in_up ? uniform / 10 : uniform;
  }

  void check(const Buffer& /*weight*/, const Shape& /*shape*/) const override {}
  bool converts(const Buffer& weight) const override { return weight.dtype != stored; }
  RowReader open(const Buffer& weight, const Shape& shape) const override {
    return [this, weight, columns = element_count(shape) / shape[0]](int64_t first, int64_t rows,
                                                                     std::byte* out) {
      std::vector<float> values(rows * columns);
      for (int64_t i = 0; i < rows * columns; ++i) values[i] = value(weight.name, first * columns + i);
      convert(DType::fp32, values.data(), weight.dtype, out, rows * columns);
    };
  }
};

struct WeighedMlp {
  WeighedMlp() {
    for (auto& [name, size] : graph.dimensions) size = side;
    for (Buffer& buffer : graph.buffers) buffer.layer = 0;
    weighed = with_weighted_columns(graph, plain);
  }

  std::vector<float> read(const WeightSource& source, const char* name, DType dtype, int64_t batch = side) {
    Buffer weight = buffer_named(graph, name);
    weight.dtype = dtype;
    return read_all(source, weight, {side, side}, batch);
  }

  double error_of_gate(const std::vector<float>& values, int64_t column) const {
    double sum = 0;
    for (int64_t i = column; i < side * side; i += side)
      sum += std::pow(values[i] - plain->value("w_gate", i), 2);
    return sum;
  }

  Graph graph = gated_mlp();
  std::shared_ptr<MarkedColumns> plain = std::make_shared<MarkedColumns>();
  std::shared_ptr<const WeightSource> weighed;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(column_weights, WeighedMlp)

BOOST_AUTO_TEST_CASE(a_column_is_spared_if_its_gain_is_large_or_it_is_small_in_a_matrix_beside) {
  const std::vector<float> usual = read(*plain, "w_gate", DType::q4_k);
  const std::vector<float> careful = read(*weighed, "w_gate", DType::q4_k);
  for (const int64_t column : {with_large_gain, small_in_up})
    BOOST_TEST(error_of_gate(careful, column) < error_of_gate(usual, column) / 10);
  BOOST_TEST(error_of_gate(careful, 200) < error_of_gate(usual, 200) * 1.3);
  BOOST_TEST((read(*weighed, "w_gate", DType::q4_k, 7) == careful));
}

BOOST_AUTO_TEST_CASE(stored_blocks_and_the_dtypes_without_a_search_are_left_alone) {
  plain->stored = DType::q6_k;
  for (const DType dtype : {DType::q6_k, DType::q4_0, DType::bf16})
    BOOST_TEST((read(*weighed, "w_gate", dtype) == read(*plain, "w_gate", dtype)));
}

BOOST_AUTO_TEST_CASE(a_weight_that_is_not_finite_is_refused_under_its_own_name) {
  plain->first_of_up = std::nanf("");
  BOOST_TEST(std::isfinite(error_of_gate(read(*weighed, "w_gate", DType::q5_0), 0)));
  BOOST_TEST(
      fails_with("tensor 'w_up': a weight of magnitude nan", [&] { read(*weighed, "w_up", DType::q5_0); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
