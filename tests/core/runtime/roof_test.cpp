#include "runtime/roof.hpp"

#include "helpers/testing.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(roofs)

BOOST_AUTO_TEST_CASE(products_get_the_highest_peak_that_they_may_use) {
  const auto peaks_of = [](const Roof& roof) {
    return fmt::format("{} {} {}", roof.peak_for(Arithmetic::fp32).key, roof.peak_for(Arithmetic::bf16).key,
                       roof.peak_for(Arithmetic::int8).key);
  };
  BOOST_TEST(peaks_of({.fma_gflops = 10, .read_gb_s = 99}) == "fma_gflops fma_gflops fma_gflops");
  BOOST_TEST(peaks_of({.fma_gflops = 10, .bf16_gflops = 5, .int8_gops = 40}) ==
             "fma_gflops fma_gflops int8_gops");
  BOOST_TEST(peaks_of({.fma_gflops = 10, .int8_gops = 40, .tile_bf16_gflops = 160}) ==
             "fma_gflops tile_bf16_gflops tile_bf16_gflops");
}

BOOST_AUTO_TEST_CASE(work_is_bound_by_the_sum_of_its_products_or_else_by_memory) {
  Roof roof{.fma_gflops = 10, .int8_gops = 40, .read_gb_s = 2};
  Work work;
  work.add(Arithmetic::int8, 120e9, 4e9);
  work.add(Arithmetic::bf16, 20e9, 4e9);
  const auto bound = [&] {
    return fmt::format("{} s, {}", roof.bound(work).seconds, roof.bound(work).limit->key);
  };
  BOOST_TEST(bound() == "5 s, int8_gops");
  work.add(Arithmetic::fp32, 20e9, 0);
  BOOST_TEST(bound() == "7 s, fma_gflops");
  work.add(Arithmetic::fp32, 0, 8e9);
  BOOST_TEST(bound() == "8 s, read_gb_s");
  roof.read_gb_s = 0;
  BOOST_TEST(bound() == "7 s, fma_gflops");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
