#include "model/random_weights.hpp"

#include <cmath>

#include "helpers/tensors.hpp"
#include "helpers/testing.hpp"
#include "helpers/weights.hpp"

namespace ck::test {
namespace {

double mean_power(const std::vector<float>& values, int power) {
  double sum = 0;
  for (const float value : values) sum += std::pow(value, power);
  return sum / static_cast<double>(values.size());
}

}  // namespace

BOOST_AUTO_TEST_SUITE(random_weights)

BOOST_AUTO_TEST_CASE(random_weights_depend_on_seed_name_and_index_alone) {
  const Shape shape{67, 301};
  const std::vector<float> values = read_all(RandomWeights(1), {.name = "a"}, shape, 67);
  BOOST_TEST((read_all(RandomWeights(1), {.name = "a"}, shape, 5) == values));
  BOOST_TEST((read_all(RandomWeights(2), {.name = "a"}, shape, 67) != values));
  BOOST_TEST((read_all(RandomWeights(1), {.name = "b"}, shape, 67) != values));
  const std::vector<float> narrow = read_all(RandomWeights(1), {.name = "a", .dtype = DType::bf16}, shape, 9);
  BOOST_TEST((tensor_of(narrow, shape, DType::bf16).bytes == tensor_of(values, shape, DType::bf16).bytes));

  BOOST_TEST(std::abs(mean_power(values, 1)) < 0.002);
  BOOST_TEST(std::abs(mean_power(values, 2) * 301 - 1) < 0.03);
  BOOST_TEST(std::abs(mean_power(read_all(RandomWeights(1), {.name = "norm"}, {999}, 99), 1) - 1) < 0.01);
  BOOST_TEST(std::abs(mean_power(read_all(RandomWeights(1), {.name = "q.bias"}, {999}, 99), 1)) < 0.01);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
