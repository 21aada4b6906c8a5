// <ckernel_bf16.h> against PyTorch. tools/fixtures/make_compat_fixtures.py makes the arguments and the
// answers.
#include <ckernel_bf16.h>

#include <cmath>
#include <future>

#include "formats/safetensors.hpp"
#include "helpers/testing.hpp"
#include "models/models.hpp"

namespace ck::test {
namespace {

using Floats = std::vector<float>;
using Halves = std::vector<uint16_t>;

constexpr float eps = 1e-3F;
constexpr float rubbish = NAN;
constexpr uint16_t rubbish_half = 0x7FC0;

Floats widened(const Halves& values) {
  Floats wide(values.size());
  std::ranges::transform(values, wide.begin(), ck_bf16_to_fp32);
  return wide;
}

Halves rounded(const Floats& values) {
  Halves narrow(values.size());
  std::ranges::transform(values, narrow.begin(), ck_fp32_to_bf16);
  return narrow;
}

template <class T>
std::vector<T> repeated(const std::vector<T>& values, int times) {
  std::vector<T> all;
  for (int i = 0; i < times; ++i) all.insert(all.end(), values.begin(), values.end());
  return all;
}

Floats scaled(Floats values, float factor, float shift = 0) {
  for (float& value : values) value = value * factor + shift;
  return values;
}

template <class T>
std::vector<T> padded(const std::vector<T>& values, int width, int stride, T filler) {
  std::vector<T> wide(values.size() / width * stride, filler);
  for (size_t i = 0; i < values.size(); ++i) wide[i / width * stride + i % width] = values[i];
  return wide;
}

bool is_close(const Floats& actual, const Floats& expected) {
  return actual.size() == expected.size() && relative_rms(actual, expected) < 1e-5;
}

struct Case {
  explicit Case(const std::string& name)
      : tensors(read_tensors(fixture("compat/" + name + ".safetensors"))) {}

  template <class T>
  std::vector<T> values(const std::string& name, int times) const {
    const std::span<const T> stored = values_of<T>(tensors.at(name));
    return repeated(std::vector<T>(stored.begin(), stored.end()), times);
  }
  Floats floats(const std::string& name, int times = 1) const { return values<float>(name, times); }
  Halves halves(const std::string& name, int times = 1) const { return values<uint16_t>(name, times); }
  int extent(const char* name, int axis) const { return static_cast<int>(tensors.at(name).shape[axis]); }

  ByName<Tensor> tensors;
};

/// The fixture's rows `times` over, so that the work is cut into blocks and tasks.
struct LayerNorm : Case {
  LayerNorm(int copies, int padding) : Case("layernorm"), times(copies), stride(width + padding) {}

  Halves argument(const char* name) const { return padded(halves(name, times), width, stride, rubbish_half); }
  Floats result(const std::string& name) const { return padded(floats(name, times), width, stride, 0.0F); }

  int times;
  int tokens = extent("input", 0) * times;
  int width = extent("input", 1);
  int stride;
  size_t size = static_cast<size_t>(tokens) * stride;
  Halves input = argument("input");
  Floats gamma = floats("gamma");
};

struct Mlp : Case {
  explicit Mlp(int copies) : Case("mlp"), times(copies) {}

  Floats forward(int threads) const {
    Floats hidden(4 * size), output(size), bias1(4 * width), bias2(width);
    Halves narrow(4 * size);
    mlp_token_parallel_bf16(input.data(), w1.data(), b1.data(), w2.data(), b2.data(), hidden.data(),
                            output.data(), tokens, width, threads, bias1.data(), bias2.data(), narrow.data());
    return output;
  }

  int times;
  int tokens = extent("input", 0) * times;
  int width = extent("input", 1);
  size_t size = static_cast<size_t>(tokens) * width;
  Halves input = halves("input", times), w1 = halves("w1"), b1 = halves("b1"), w2 = halves("w2"),
         b2 = halves("b2");
};

}  // namespace

BOOST_AUTO_TEST_SUITE(bf16)

BOOST_AUTO_TEST_CASE(the_product_matches_with_and_without_a_bias) {
  const Case gemm("gemm");
  const int n = gemm.extent("b", 0);
  for (const auto& [times, m] : {std::pair{1, 1}, {1, gemm.extent("a", 0)}, {9, 9 * gemm.extent("a", 0)}}) {
    for (const bool biased : {true, false}) {
      Floats expected = gemm.floats(biased ? "biased" : "product", times);
      expected.resize(static_cast<size_t>(m) * n);
      Floats c(expected.size(), rubbish);
      gemm_bf16_fp32out(gemm.halves("a", times).data(), gemm.halves("b").data(),
                        biased ? gemm.floats("bias").data() : nullptr, c.data(), m, n, gemm.extent("a", 1));
      BOOST_TEST(is_close(c, expected), m << " rows");
    }
  }
}

BOOST_AUTO_TEST_CASE(layernorm_matches_and_ignores_what_the_padding_holds) {
  for (const LayerNorm& norm : {LayerNorm(1, 0), LayerNorm(1, 3), LayerNorm(70, 0), LayerNorm(70, 19)}) {
    Floats mean(norm.tokens), rstd(norm.tokens), wide_input(norm.size), wide_output(norm.size, rubbish);
    Halves output(norm.size, rubbish_half);
    layernorm_forward_rolled_slice_bf16(norm.input.data(), norm.gamma.data(), norm.floats("beta").data(),
                                        output.data(), mean.data(), rstd.data(), norm.tokens, norm.width,
                                        norm.stride, eps, wide_input.data(), wide_output.data());
    BOOST_TEST(is_close(wide_output, norm.result("output")));
    BOOST_TEST((output == rounded(wide_output) && rounded(wide_input) == norm.input));
    BOOST_TEST(
        (is_close(mean, norm.floats("mean", norm.times)) && is_close(rstd, norm.floats("rstd", norm.times))));
    if (norm.stride != norm.width) continue;

    Floats rstd_alone(norm.tokens);
    for (float* cache : {rstd_alone.data(), static_cast<float*>(nullptr)}) {
      layernorm_forward_unrolled_slice_bf16(norm.input.data(), nullptr, nullptr, output.data(), nullptr,
                                            cache, norm.tokens, norm.width, eps, wide_input.data(),
                                            wide_output.data());
      BOOST_TEST((is_close(wide_output, norm.result("plain")) && output == rounded(wide_output) &&
                  rstd_alone == rstd));
    }
  }
}

BOOST_AUTO_TEST_CASE(layernorm_backward_uses_the_given_statistics_and_adds_to_its_sums) {
  for (const LayerNorm& norm : {LayerNorm(1, 0), LayerNorm(1, 3), LayerNorm(70, 0), LayerNorm(70, 19)}) {
    for (const std::string set : {"", "other_"}) {
      const Halves d_output = norm.argument("d_output");
      Floats d_gamma(norm.width, 2), d_beta(norm.width, 3);
      Floats wide_d_output(norm.size), wide_input(norm.size), wide_d_input(norm.size, rubbish);
      Halves d_input(norm.size, rubbish_half);
      const auto call = [&](uint16_t* for_input, float* for_gamma, float* for_beta) {
        layernorm_backward_kernel_bf16(d_output.data(), norm.input.data(), norm.gamma.data(),
                                       norm.floats(set + "mean", norm.times).data(),
                                       norm.floats(set + "rstd", norm.times).data(), for_input, for_gamma,
                                       for_beta, norm.tokens, norm.width, norm.stride, wide_d_output.data(),
                                       wide_input.data(), wide_d_input.data());
      };
      call(d_input.data(), d_gamma.data(), d_beta.data());
      call(nullptr, nullptr, d_beta.data());
      const auto times = static_cast<float>(norm.times);
      BOOST_TEST(is_close(wide_d_input, norm.result(set + "d_input")));
      BOOST_TEST(is_close(d_gamma, scaled(norm.floats(set + "d_gamma"), times, 2)));
      BOOST_TEST(is_close(d_beta, scaled(norm.floats(set + "d_beta"), 2 * times, 3)));
      BOOST_TEST((d_input == rounded(wide_d_input) && rounded(wide_d_output) == d_output &&
                  rounded(wide_input) == norm.input));
    }
  }
}

BOOST_AUTO_TEST_CASE(the_mlp_matches_and_fills_its_scratch) {
  for (const Mlp& mlp : {Mlp(1), Mlp(40)}) {
    Floats hidden(4 * mlp.size, rubbish), output(mlp.size, rubbish), input(mlp.size), b1(mlp.b1.size()),
        b2(mlp.width);
    Halves narrow(hidden.size());
    mlp_token_parallel_bf16_fp32act(mlp.input.data(), mlp.w1.data(), mlp.b1.data(), mlp.w2.data(),
                                    mlp.b2.data(), hidden.data(), output.data(), mlp.tokens, mlp.width, 0,
                                    input.data(), b1.data(), b2.data(), narrow.data());
    BOOST_TEST(is_close(output, mlp.floats("output", mlp.times)));
    BOOST_TEST(is_close(hidden, mlp.floats("after", mlp.times)));
    BOOST_TEST((narrow == rounded(hidden) && input == widened(mlp.input) && b1 == widened(mlp.b1) &&
                b2 == widened(mlp.b2)));
    for (const int threads : {-1, 1, 2, 1'000'000}) BOOST_TEST((mlp.forward(threads) == output));
  }
}

BOOST_AUTO_TEST_CASE(the_mlp_overwrites_each_gradient_that_is_asked_for) {
  constexpr std::array names{"d_input", "d_w1", "d_b1", "d_w2", "d_b2"};
  for (const auto& [times, asked] : {std::pair{40, 31}, {1, 31}, {1, 1}, {1, 10}, {1, 20}, {1, 0}}) {
    const Mlp mlp(times);
    std::array<Floats, names.size()> expected, actual;
    std::array<float*, names.size()> out{};
    for (size_t i = 0; i < names.size(); ++i) {
      expected[i] =
          i == 0 ? mlp.floats(names[i], times) : scaled(mlp.floats(names[i]), static_cast<float>(times));
      actual[i].resize(expected[i].size(), rubbish);
      if ((asked >> i & 1) != 0) out[i] = actual[i].data();
    }
    Floats before(4 * mlp.size), d_before(before.size());
    Halves narrow(before.size());
    mlp_token_parallel_bf16_backward_mixed(mlp.input.data(), mlp.w1.data(), mlp.b1.data(), mlp.w2.data(),
                                           mlp.halves("d_output", times).data(), out[0], out[1], out[2],
                                           out[3], out[4], mlp.tokens, mlp.width, 2, before.data(),
                                           narrow.data(), d_before.data());
    for (size_t i = 0; i < names.size(); ++i)
      BOOST_TEST((out[i] == nullptr || is_close(actual[i], expected[i])), names[i]);
    BOOST_TEST(
        (is_close(before, mlp.floats("before", times)) && is_close(d_before, mlp.floats("d_before", times))));
    BOOST_TEST(is_close(widened(narrow), widened(mlp.halves("rounded", times))));
  }
}

BOOST_AUTO_TEST_CASE(a_null_pointer_or_a_bad_size_leaves_all_memory_alone) {
  const Floats untouched(64, 7);
  const Halves untouched_halves(64, 0x4000);
  std::vector<Floats> floats(6, untouched);
  Halves halves = untouched_halves;
  const uint16_t* const in = untouched_halves.data();
  const float* const wide = untouched.data();
  // Each needed pointer, numbered up to `last`, is null in its turn. Then a size is 0, and then -1.
  const auto try_each = [&](int last, const auto& call) {
    for (int fault = 0; fault <= last + 2; ++fault) {
      call([&](int number, auto* pointer) { return number == fault ? nullptr : pointer; },
           fault <= last ? 2 : last + 1 - fault);
    }
  };
  const auto f = [&](int i) { return floats[i].data(); };
  uint16_t* const h = halves.data();
  try_each(2, [&](auto p, int n) { gemm_bf16_fp32out(p(0, in), p(1, in), wide, p(2, f(0)), 2, 2, n); });
  try_each(3, [&](auto p, int n) {
    layernorm_forward_rolled_slice_bf16(p(0, in), wide, wide, p(1, h), f(0), f(1), n, 2, 2, eps, p(2, f(2)),
                                        p(3, f(3)));
    layernorm_forward_unrolled_slice_bf16(p(0, in), wide, wide, p(1, h), f(0), f(1), 2, n, eps, p(2, f(2)),
                                          p(3, f(3)));
  });
  try_each(7, [&](auto p, int n) {
    layernorm_backward_kernel_bf16(p(0, in), p(1, in), p(2, wide), p(3, wide), p(4, wide), h, f(0), f(1), n,
                                   2, 2, p(5, f(2)), p(6, f(3)), p(7, f(4)));
    mlp_token_parallel_bf16_backward_mixed(p(0, in), p(1, in), p(2, in), p(3, in), p(4, in), f(0), f(1), f(2),
                                           f(3), nullptr, n, 2, 1, p(5, f(4)), p(6, h), p(7, f(5)));
  });
  try_each(9, [&](auto p, int n) {
    mlp_token_parallel_bf16(p(0, in), p(1, in), p(2, in), p(3, in), p(4, in), p(5, f(0)), p(6, f(1)), 2, n, 1,
                            p(7, f(2)), p(8, f(3)), p(9, h));
  });
  try_each(10, [&](auto p, int n) {
    mlp_token_parallel_bf16_fp32act(p(0, in), p(1, in), p(2, in), p(3, in), p(4, in), p(5, f(0)), p(6, f(1)),
                                    n, 2, 1, p(7, f(2)), p(8, f(3)), p(9, f(4)), p(10, h));
  });
  layernorm_forward_rolled_slice_bf16(in, wide, wide, h, f(0), f(1), 2, 3, 2, eps, f(2), f(3));
  BOOST_TEST((floats == std::vector(6, untouched) && halves == untouched_halves));
}

BOOST_AUTO_TEST_CASE(threads_call_at_once_with_more_shapes_than_are_remembered) {
  const Mlp large(30);
  const Floats expected = large.forward(1);
  const Halves ones(300, ck_fp32_to_bf16(1));
  const auto work = [&] {
    bool right = true;
    for (int depth = 1; depth <= std::ssize(ones); ++depth) {
      float sum = 0;
      gemm_bf16_fp32out(ones.data(), ones.data(), nullptr, &sum, 1, 1, depth);
      right &= sum == static_cast<float>(depth) && (depth % 100 != 0 || large.forward(2) == expected);
    }
    return right;
  };
  std::array<std::future<bool>, 4> callers;
  for (auto& caller : callers) caller = std::async(std::launch::async, work);
  for (auto& caller : callers) BOOST_TEST(caller.get());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
