// Work in bf16, on every backend that can run here.
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <random>

#include "helpers/testing.hpp"
#include "host/cpu.hpp"
#include "models/models.hpp"

namespace ck::test {
namespace {

/// A graph of fixed shapes, with the values of its inputs and weights.
struct Example : WeightSource {
  void declare(const std::string& name, Role role, DType dtype, const Shape& shape) {
    Buffer& buffer = graph.buffers.emplace_back(Buffer{.name = name, .role = role, .dtype = dtype});
    for (const int64_t extent : shape) {
      buffer.shape.push_back({"n" + std::to_string(extent)});
      graph.dimensions[buffer.shape.back().dim] = extent;
    }
  }
  void give(const std::string& name, Role role, const Tensor& tensor) {
    declare(name, role, tensor.dtype, tensor.shape);
    (role == Role::weight ? weights : inputs)[name] = tensor;
  }

  void check(const Buffer& /*weight*/, const Shape& /*shape*/) const override {}
  RowReader open(const Buffer& weight, const Shape& shape) const override {
    const std::vector<std::byte>& bytes = weights.at(weight.name).bytes;
    return [&bytes, row_bytes = std::ssize(bytes) / shape[0]](int64_t first, int64_t rows, std::byte* out) {
      std::memcpy(out, bytes.data() + first * row_bytes, rows * row_bytes);
    };
  }

  std::vector<float> run(const std::string& backend, bool strict) const {
    Engine engine(graph, std::make_shared<Example>(*this), select_backends(backend, strict));
    return floats_of(Session(engine, 2).evaluate(inputs).at("out"));
  }

  Graph graph;
  ByName<Tensor> inputs;
  ByName<Tensor> weights;
};

std::vector<double> project(const std::vector<double>& input, const Tensor& weight, const Tensor& bias) {
  const std::vector<float> w = floats_of(weight);
  const std::vector<float> b = floats_of(bias);
  std::vector<double> out;
  for (auto x = input.begin(); x != input.end(); x += weight.shape[1]) {
    for (int64_t n = 0; n < weight.shape[0]; ++n) {
      out.push_back(
          std::inner_product(x, x + weight.shape[1], w.begin() + n * weight.shape[1], double{b[n]}));
    }
  }
  return out;
}

BOOST_AUTO_TEST_SUITE(bf16)

// With a gamma of 0 a LayerNorm only narrows its beta. The cases fill whole vectors and a tail.
BOOST_AUTO_TEST_CASE(narrowing_rounds_to_even_and_keeps_nan) {
  constexpr uint32_t nan = 0x7FC0;
  constexpr std::pair<uint32_t, uint32_t> cases[] = {
      {0x3F808000, 0x3F80}, {0x3F818000, 0x3F82}, {0x3F808001, 0x3F81}, {0xBF817FFF, 0xBF81},
      {0x3FFFFFFF, 0x4000}, {0x7F7FFFFF, 0x7F80}, {0xFF800000, 0xFF80}, {0x7F800001, nan},
      {0x7FFFFFFF, nan},    {0xFFFFFFFF, nan}};
  constexpr int64_t width = 3 * std::size(cases) + 1;
  std::vector<float> beta(width);
  for (int64_t i = 0; i < width; ++i) beta[i] = ck_fp32_from_bits(cases[i % std::size(cases)].first);
  Example example;
  example.give("x", Role::input, tensor_of(std::vector<float>(width, 1), {1, width}, DType::bf16));
  example.give("gamma", Role::weight, tensor_of(std::vector<float>(width), {width}));
  example.give("beta", Role::weight, tensor_of(beta, {width}));
  example.declare("out", Role::output, DType::bf16, {1, width});
  example.graph.nodes = {{.name = "norm",
                          .op = "layernorm",
                          .bindings = {{"input", "x"}, {"gamma", "gamma"}, {"beta", "beta"}, {"out", "out"}},
                          .attrs = {{"eps", 1e-5}}}};

  for (const std::string& backend : usable_backends()) {
    const std::vector<float> out = example.run(backend, true);
    for (int64_t i = 0; i < width; ++i) {
      BOOST_TEST_INFO(backend << ", column " << i);
      BOOST_TEST((std::isnan(out[i]) ? nan : ck_fp32_to_bits(out[i]) >> 16) ==
                 cases[i % std::size(cases)].second);
    }
  }
}

// The hidden layer is deeper than a block of depth, and the row counts take each of amx's paths.
BOOST_AUTO_TEST_CASE(a_gelu_mlp_takes_bf16_input) {
  constexpr int64_t width = 45;
  constexpr int64_t hidden = 1001;
  std::mt19937 random(1);
  const auto draw = [&](DType dtype, const Shape& shape, float deviation) {
    std::vector<float> values(element_count(shape));
    for (float& value : values) value = std::normal_distribution<float>(0, deviation)(random);
    return tensor_of(values, shape, dtype);
  };
  for (const int64_t rows : {1, 4, 5, 49}) {
    Example mlp;
    mlp.give("x", Role::input, draw(DType::bf16, {rows, width}, 1));
    mlp.give("w1", Role::weight, draw(DType::bf16, {hidden, width}, 0.15F));
    mlp.give("b1", Role::weight, draw(DType::fp32, {hidden}, 0.5F));
    mlp.give("w2", Role::weight, draw(DType::bf16, {width, hidden}, 0.04F));
    mlp.give("b2", Role::weight, draw(DType::fp32, {width}, 0.5F));
    mlp.declare("h", Role::activation, DType::fp32, {rows, hidden});
    mlp.declare("out", Role::output, DType::fp32, {rows, width});
    mlp.graph.nodes = {{.name = "fc1",
                        .op = "linear",
                        .bindings = {{"input", "x"}, {"weight", "w1"}, {"bias", "b1"}, {"out", "h"}},
                        .attrs = {{"activation", std::string("gelu_tanh")}}},
                       {.name = "fc2",
                        .op = "linear",
                        .bindings = {{"input", "h"}, {"weight", "w2"}, {"bias", "b2"}, {"out", "out"}}}};

    const std::vector<float> x = floats_of(mlp.inputs["x"]);
    std::vector<double> h = project({x.begin(), x.end()}, mlp.weights["w1"], mlp.weights["b1"]);
    for (double& v : h)
      v *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) / 2;
    const std::vector<double> expected = project(h, mlp.weights["w2"], mlp.weights["b2"]);

    for (const std::string& backend : usable_backends()) {
      const bool rounds = backend.starts_with("amx") ||
                          (backend == "avx512" && (detect_host().features & CK_CPU_FAST_AVX512_BF16) != 0);
      const std::vector<float> out = mlp.run(backend, rounds);
      // The outputs are about 1 in size, and bf16 instructions round each of their terms by up to 2^-8.
      const double tolerance = rounds ? 0x1p-7 : 2e-5;
      const auto close = [&](double a, double b) { return std::abs(a - b) < tolerance; };
      BOOST_TEST(std::ranges::equal(out, expected, close), backend << " at " << rows << " rows");
    }
  }
}

// Tiles take slots 32 at a time, and so reach past the end of a sequence.
BOOST_AUTO_TEST_CASE(attention_ignores_nan_left_in_the_cache) {
  constexpr int64_t width = 40;
  Example example;
  example.graph.buffers = {
      {.name = "x", .role = Role::input, .shape = {{names::tokens}, {"width"}}},
      {.name = "out", .role = Role::output, .shape = {{names::tokens}, {"width"}}},
      {.name = names::positions, .role = Role::input, .dtype = DType::int32, .shape = {{names::tokens}}}};
  example.graph.dimensions = {{names::tokens, 1}, {"width", width}};
  for (const char* name : {"keys", "values"}) example.declare(name, Role::state, DType::fp16, {1, 64, width});
  example.graph.nodes = {{.name = "attend",
                          .op = "attention",
                          .bindings = {{"q", "x"},
                                       {"k", "x"},
                                       {"v", "x"},
                                       {"positions", names::positions},
                                       {"out", "out"},
                                       {"k_cache", "keys"},
                                       {"v_cache", "values"}},
                          .attrs = {{"head_dim", width}}}};
  for (const std::string& backend : usable_backends()) {
    Engine engine(example.graph, nullptr, select_backends(backend, true));
    Session session(engine, 2);
    const auto attend = [&](int64_t tokens, float value) {
      const Tensor x = tensor_of(std::vector<float>(tokens * width, value), {tokens, width});
      return floats_of(session.evaluate({{"x", x}}).at("out"));
    };
    BOOST_TEST(std::isnan(attend(64, NAN).back()));
    for (const int64_t tokens : {1, 2, 7, 33}) {
      const auto is_one = [](float value) { return std::abs(value - 1) < 1e-6; };
      BOOST_TEST(std::ranges::all_of(attend(tokens, 1), is_one), backend << " at " << tokens << " tokens");
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace ck::test
