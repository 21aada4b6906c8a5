// What conformance leaves out of "moe": scores that are not numbers, large steps, threads and planning.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "helpers/tensors.hpp"
#include "helpers/testing.hpp"
#include "layer.hpp"
#include "model/random_weights.hpp"
#include "models/models.hpp"
#include "runtime/session.hpp"

namespace ck::test {
namespace {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();

/// Random weights, of which those from one expert on are NaN.
class SpoiltExperts final : public WeightSource {
 public:
  explicit SpoiltExperts(int64_t first) : first_(first) {}

  void check(const Buffer& /*weight*/, const Shape& /*shape*/) const override {}
  RowReader open(const Buffer& weight, const Shape& shape) const override {
    const int64_t bytes = byte_size(weight.dtype, shape[1] * shape[2]);
    return [bytes, spoilt = first_, read = random_.open(weight, shape)](int64_t first, int64_t rows,
                                                                        std::byte* out) {
      read(first, rows, out);
      for (int64_t i = std::max(first, spoilt); i < first + rows; ++i)
        std::fill_n(out + (i - first) * bytes, bytes, std::byte{0xFF});
    };
  }

 private:
  RandomWeights random_{1};
  int64_t first_;
};

std::vector<float> mix(Session& session, const Layer& layer, const std::vector<float>& x,
                       const std::vector<float>& scores) {
  const int64_t rows = std::ssize(x) / layer.width;
  const ByName<Tensor> inputs{{"x", tensor_of(x, {rows, layer.width})},
                              {"scores", tensor_of(scores, {rows, layer.experts})}};
  return floats_of(session.evaluate(inputs).at("y"));
}

int64_t count_nans(const std::vector<float>& values) {
  return std::ranges::count_if(values, [](float value) { return std::isnan(value); });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(moe)

BOOST_AUTO_TEST_CASE(ties_go_to_the_lower_experts_and_the_others_are_not_read) {
  for (const std::string& backend : usable_backends()) {
    for (const DType dtype : {DType::fp32, DType::bf16, DType::q8_0}) {
      const Layer layer{.gate = dtype};
      Engine engine(graph_of(layer), std::make_shared<SpoiltExperts>(2), select_backends(backend, true));
      Session session(engine, 1);
      const std::vector<float> y =
          mix(session, layer, random_values(4 * layer.width, 1),
              {1, 1, 1, 1, 0, 3, 0, 0, 2, -infinity, -infinity, -infinity, 0, 0, 1, 0});
      BOOST_TEST(count_nans(rows_of(y, layer.width, 0, 3)) == 0, backend);
      BOOST_TEST(count_nans(rows_of(y, layer.width, 3, 1)) == layer.width, backend);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_nan_among_the_scores_spoils_its_row_alone) {
  constexpr int64_t rows = 17;
  for (const std::string& backend : usable_backends()) {
    for (const char* routing : {"softmax_of_chosen", "softmax", "sigmoid", "normalized_sigmoid"}) {
      const Layer layer{.routing = routing};
      Engine engine(graph_of(layer), std::make_shared<RandomWeights>(1), select_backends(backend, true));
      Session session(engine, 1);
      const std::vector<float> x = random_values(rows * layer.width, 1);
      std::vector<float> scores = random_values(rows * layer.experts, 2);
      const std::vector<float> before = mix(session, layer, x, scores);
      // Row t has NaN at the bits of t: every pattern, between two rows without one.
      for (size_t i = 0; i < scores.size(); ++i) {
        if ((i / 4 >> i % 4 & 1) != 0) scores[i] = not_a_number;
      }
      const std::vector<float> y = mix(session, layer, x, scores);
      BOOST_TEST(count_nans(y) == (rows - 2) * layer.width, backend << " " << routing);
      for (const int64_t t : {int64_t{0}, rows - 1})
        BOOST_TEST(rows_of(y, layer.width, t, 1) == rows_of(before, layer.width, t, 1),
                   backend << " " << routing);
    }
  }
}

// Expert 0 gets every row: several groups of several strips, in several blocks of columns.
BOOST_AUTO_TEST_CASE(a_row_has_the_same_bits_in_any_batch_on_any_threads) {
  constexpr int64_t rows = 139;
  const std::array<Layer, 3> layers{
      {{.experts = 9, .width = 64, .inner = 544, .gate = DType::q8_0, .up = DType::q4_0, .down = DType::q4_0},
       {.experts = 9, .width = 550, .inner = 64, .gate = DType::fp16, .up = DType::fp32, .down = DType::q8_0},
       {.experts = 9, .width = 37, .inner = 301, .gate = DType::bf16}}};
  for (const std::string& backend : usable_backends()) {
    for (const Layer& layer : layers) {
      BackendSet backends = select_backends(backend, true);
      backends.host.l2_bytes = 4 << 10;
      Engine engine(graph_of(layer), std::make_shared<RandomWeights>(1), backends);
      const std::vector<float> x = random_values(rows * layer.width, 1);
      std::vector<float> scores = random_values(rows * layer.experts, 2);
      for (int64_t t = 0; t < rows; ++t) scores[t * layer.experts] = 1;
      Session alone(engine, 1);
      Session together(engine, 5);
      const std::vector<float> whole = mix(alone, layer, x, scores);
      BOOST_TEST(count_nans(whole) == 0, backend);
      for (int64_t first = 0, count = 1; first < rows;
           first += count, count = std::min(3 * count, rows - first)) {
        const std::vector<float> part = mix(together, layer, rows_of(x, layer.width, first, count),
                                            rows_of(scores, layer.experts, first, count));
        BOOST_TEST(part == rows_of(whole, layer.width, first, count), backend << " from row " << first);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_plan_counts_the_chosen_experts_and_takes_modest_scratch) {
  const Layer layer{.experts = 32, .top_k = 4, .width = 2880, .inner = 2880, .gate = DType::q4_0};
  constexpr double weights = 3 * 2880 * 2880;
  for (const std::string& backend : usable_backends()) {
    Engine engine(graph_of(layer), nullptr, select_backends(backend, true));
    const Session session(engine, 1);
    const Plan decode = session.plan({});
    BOOST_TEST_REQUIRE(decode.nodes.size() == 1U, "the residual is fused");
    BOOST_TEST(decode.nodes[0].op.flops() == 2 * 4 * weights);
    BOOST_TEST(decode.nodes[0].op.bytes() == 4 * weights * 18 / 32 + 4 * (3 * 2880 + 32));
    const Plan prefill = session.plan({.dimensions = {{"tokens", 512}}});
    BOOST_TEST(prefill.shared_bytes < 36 << 20, backend);
    BOOST_TEST(prefill.workspace_bytes < 1 << 19, backend);
  }
}

BOOST_AUTO_TEST_CASE(top_k_must_fit_the_experts) {
  for (const int64_t top_k : {0, 5}) {
    BOOST_TEST(fails_with("must be from 1 to the 4 experts", [&] {
      const Engine engine(graph_of({.top_k = top_k}), nullptr, select_backends("scalar", true));
    }));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
