#include "einsum/tensor_operation.hpp"

#include <algorithm>

#include "helpers/testing.hpp"
#include "loops/optimizer.hpp"
#include "naive.hpp"

namespace ck::test {
namespace {

using einsum::FirstTouch;
using einsum::Primitives;
using einsum::TensorOperation;
using loops::Configuration;
using enum loops::DimType;
using enum loops::ExecType;

// Blocks of 32 x 32, each stored on its own: in0[a,c,f,d] * in1[b,c,e,f] -> out[a,b,e,d].
const IndexSizes loop_sizes{{'a', 3}, {'b', 2}, {'c', 8}, {'d', 32}, {'e', 32}, {'f', 32}};

Configuration blocked(std::vector<loops::ExecType> exec_types) {
  return {{m, n, k, m, n, k},        std::move(exec_types),     {3, 2, 8, 32, 32, 32},
          {8192, 0, 1024, 1, 0, 32}, {0, 8192, 1024, 0, 32, 1}, {2048, 1024, 0, 1, 32, 0}};
}

Tensor tensor_of(const Term& term) { return to_tensor(term.values, shape_of(term.letters, loop_sizes)); }

}  // namespace

BOOST_AUTO_TEST_SUITE(given_loops)

// All products and sums of these values are exact in fp32.
BOOST_AUTO_TEST_CASE(run_as_they_are) {
  std::minstd_rand random(1);
  const Term in0 = random_term("acfd", loop_sizes, random);
  const Term in1 = random_term("bcef", loop_sizes, random);
  const Term before = random_term("abed", loop_sizes, random);
  const Values sums = naive_einsum({in0, in1}, "abed", loop_sizes);
  Configuration optimized = blocked(std::vector(6, seq));
  loops::optimize(optimized, {.thread_target = 3, .max_kernel_size = 7, .min_kernel_size = 1});
  Workers workers(2);
  for (const Configuration& configuration :
       {blocked({seq, seq, seq, prim, prim, prim}), blocked({shared, shared, prim, prim, prim, prim}),
        blocked({shared, seq, seq, seq, prim, prim}), optimized}) {
    for (const Primitives primitives :
         {Primitives{FirstTouch::none}, Primitives{.last_touch = CK_FUNCTION_RELU}}) {
      Values expected = sums;
      for (size_t i = 0; i < sums.size(); ++i)
        expected[i] =
            primitives.first_touch == FirstTouch::none ? sums[i] + before.values[i] : std::max(sums[i], 0.0);
      for (const char* backend : {"auto", "scalar"}) {
        Tensor out = tensor_of(before);
        TensorOperation(to_dimensions(configuration), DType::fp32, primitives, select_backends(backend),
                        workers)
            .run({tensor_of(in0).bytes, tensor_of(in1).bytes, out.bytes});
        BOOST_TEST((to_values(out) == expected), describe(to_dimensions(configuration)) << " on " << backend);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(leave_the_gaps_of_a_strided_output_alone) {
  const loops::Dimensions transposed{{c, prim, 2, 3, 0, 1, 1}, {c, prim, 3, 1, 0, 3, 0}};
  Workers workers(1);
  Tensor out = to_tensor(Values(8, -1), {8}, DType::bf16);
  TensorOperation(transposed, DType::bf16, {FirstTouch::bias, CK_MAIN_COPY}, select_backends("auto"), workers)
      .run({.in0 = to_tensor({1, 2, 3, 4, 5, 6}, {6}, DType::bf16).bytes,
            .out = out.bytes,
            .bias = to_tensor({10, 20}, {2}, DType::bf16).bytes});
  BOOST_TEST((to_values(out) == Values{11, 24, -1, 12, 25, -1, 13, 26}));
}

BOOST_AUTO_TEST_CASE(are_refused_if_they_could_stray) {
  Workers workers(1);
  const auto make = [&](const Configuration& configuration, Primitives primitives = {}) {
    return TensorOperation(to_dimensions(configuration), DType::fp32, primitives, select_backends("auto"),
                           workers);
  };
  const Configuration good = blocked({seq, seq, seq, prim, prim, prim});
  Configuration overlapping = good;
  overlapping.strides_out[1] = 1000;
  BOOST_TEST(fails_with("overlaps other loops in the output", [&] { make(overlapping); }));
  BOOST_TEST(fails_with("prim loops last", [&] { make(blocked({prim, seq, seq, prim, prim, prim})); }));
  BOOST_TEST(fails_with("undefined", [&] { make(blocked({undefined, seq, seq, prim, prim, prim})); }));
  BOOST_TEST(fails_with("only a contraction has k loops", [&] { make(good, {.main = CK_MAIN_ADD}); }));

  std::vector<std::byte> input(3 * 8192 * sizeof(float));
  std::vector<std::byte> out(6 * 1024 * sizeof(float));
  BOOST_TEST(fails_with("in0 has 24576 bytes, but the loops need 98304",
                        [&] { make(good).run({out, input, out}); }));
  BOOST_TEST(fails_with("in0 overlaps out", [&] { make(good).run({input, input, input}); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
