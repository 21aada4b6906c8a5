#include "loops/optimizer.hpp"

#include <algorithm>
#include <random>

#include "helpers/testing.hpp"

namespace ck::test {

using namespace loops;
using enum DimType;
using enum ExecType;

namespace {

/// In in0, in1, out and the bias.
using Address = std::array<int64_t, 4>;

// In the order of the loops.
std::vector<Address> addresses_of(const Configuration& loops) {
  std::vector<Address> addresses;
  std::vector<int64_t> index(loops.dim_sizes.size());
  for (bool more = true; more;) {
    Address address{};
    for (size_t i = 0; i < index.size(); ++i) {
      address[0] += index[i] * loops.strides_in0[i];
      address[1] += index[i] * loops.strides_in1[i];
      address[2] += index[i] * loops.strides_out[i];
      if (!loops.strides_bias.empty()) address[3] += index[i] * loops.strides_bias[i];
    }
    const auto is_past_end = [&](const Configuration::Remainder& r) {
      return index[r.outer] == loops.dim_sizes[r.outer] - 1 && index[r.inner] >= r.last_size;
    };
    if (std::ranges::none_of(loops.remainders, is_past_end)) addresses.push_back(address);
    more = false;
    for (size_t i = index.size(); !more && i-- > 0;) {
      more = ++index[i] < loops.dim_sizes[i];
      if (!more) index[i] = 0;
    }
  }
  return addresses;
}

std::vector<Address> address_set(const Dimensions& dimensions) {
  std::vector<Address> addresses = addresses_of(to_configuration(dimensions));
  std::ranges::sort(addresses);
  return addresses;
}

class Maker {
 public:
  int64_t up_to(int64_t limit) { return 1 + static_cast<int64_t>(random_() % limit); }

  // Dense tensors, often with their axes in the same order, so that loops can be fused.
  Dimensions dimensions(int64_t max_iterations) {
    Dimensions result;
    for (int64_t count = up_to(6); count > 0; --count) {
      const int64_t size = up_to(std::min(max_iterations, up_to(3) == 1 ? max_iterations : 7));
      max_iterations /= size;
      result.push_back({static_cast<DimType>(up_to(4) - 1), up_to(2) == 1 ? seq : undefined, size});
    }
    constexpr std::array lacks{n, m, k, k};
    for (size_t tensor = 0; tensor < lacks.size(); ++tensor) {
      if (up_to(3) == 1) std::ranges::shuffle(result, random_);
      int64_t stride = 1;
      for (Dimension& d : result) {
        if (d.type == lacks[tensor] || (tensor == 3 && d.type == m)) continue;
        d.*all_strides[tensor] = stride;
        stride *= d.size;
      }
    }
    return result;
  }

  Options options() {
    const int64_t most = up_to(40);
    return {up_to(9), most, up_to(most)};
  }

 private:
  std::minstd_rand random_{1};
};

Dimensions only(DimType type, Dimensions dimensions) {
  std::erase_if(dimensions, [type](const Dimension& d) { return d.type != type; });
  return dimensions;
}

bool is_runnable(const Dimensions& dimensions, const Options& options) {
  const auto rank = [](const Dimension& d) { return d.exec_type == shared ? 0 : d.exec_type == seq ? 1 : 2; };
  return std::ranges::is_sorted(dimensions, {}, rank) &&
         std::ranges::none_of(dimensions, [&](const Dimension& d) {
           return d.exec_type == undefined || (d.exec_type == shared && d.type == k) ||
                  (d.exec_type == prim ? d.size > options.max_kernel_size : d.last_size != 0);
         });
}

// A product of 1600 cubed, with each dimension as 64 x 25.
Configuration in_pieces() {
  return {{m, m, n, n, k, k},         std::vector(6, seq),        {64, 25, 64, 25, 64, 25},
          {25, 1, 0, 0, 40000, 1600}, {0, 0, 40000, 1600, 25, 1}, {25, 1, 40000, 1600, 0, 0}};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(optimizer)

BOOST_AUTO_TEST_CASE(each_pass_keeps_the_addresses) {
  Maker maker;
  int remainders = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const Dimensions original = maker.dimensions(600);
    const std::vector<Address> expected = address_set(original);
    const Options options = maker.options();
    const auto compare = [&](std::string_view pass, const Dimensions& after) {
      BOOST_TEST((address_set(after) == expected), pass << " of " << describe(original));
    };
    Dimensions dimensions = original;
    optimize(dimensions, options, compare);
    BOOST_TEST(is_runnable(dimensions, options), describe(dimensions));
    const Configuration configuration = to_configuration(dimensions);
    BOOST_TEST((to_configuration(to_dimensions(configuration)) == configuration));
    remainders += configuration.remainders.empty() ? 0 : 1;

    // Passes also work in any order, and on what they have made.
    if (trial % 2 == 0) dimensions = original;
    for (int step = 0; step < 3; ++step) {
      const int64_t pass = maker.up_to(4);
      if (pass == 1) fuse_dimensions(dimensions, maker.up_to(30));
      if (pass == 2) split_dimensions(dimensions, maker.options());
      if (pass == 3) identify_primitives(dimensions);
      if (pass == 4) create_shared_loops(dimensions, maker.up_to(5));
      compare("pass " + std::to_string(pass), dimensions);
    }
  }
  BOOST_TEST(remainders > 30);
}

BOOST_AUTO_TEST_CASE(the_k_loops_are_the_same_for_any_number_of_threads) {
  Maker maker;
  for (int trial = 0; trial < 300; ++trial) {
    Dimensions one = maker.dimensions(int64_t{1} << (10 + maker.up_to(20)));
    Dimensions many = one;
    optimize(one, {});
    optimize(many, {.thread_target = 1 + maker.up_to(200)});
    BOOST_TEST(describe(only(k, one)) == describe(only(k, many)));
  }
}

BOOST_AUTO_TEST_CASE(only_small_dimensions_are_fused) {
  Dimensions dimensions = to_dimensions(in_pieces());
  fuse_dimensions(dimensions, 25);
  BOOST_TEST(dimensions.size() == 6);
  fuse_dimensions(dimensions, 26);
  BOOST_TEST(describe(dimensions) ==
             "m seq 1600 (1, 0, 1), n seq 1600 (0, 1600, 1600), k seq 1600 (1600, 1, 0)");
}

BOOST_AUTO_TEST_CASE(primitives_have_the_smallest_strides_and_come_last) {
  Dimensions dimensions = to_dimensions(in_pieces());
  identify_primitives(dimensions);
  BOOST_TEST(describe(dimensions)
                 .ends_with("k seq 64 (40000, 25, 0), m prim 25 (1, 0, 1), n prim 25 (0, 1600, 1600), k prim "
                            "25 (1600, 1, 0)"));
}

BOOST_AUTO_TEST_CASE(prime_sizes_are_split_and_shared) {
  Configuration loops{{m, n, k},    {seq, seq, seq}, {1009, 1013, 1019},
                      {1, 0, 1009}, {0, 1019, 1},    {1, 1009, 0}};
  optimize(loops, {.thread_target = 16, .max_kernel_size = 128, .min_kernel_size = 32});
  int64_t shared_iterations = 1;
  for (const Dimension& d : to_dimensions(loops)) {
    if (d.exec_type == prim) BOOST_TEST((d.size >= 32 && d.size <= 128));
    if (d.exec_type == shared) shared_iterations *= d.size;
  }
  BOOST_TEST(loops.remainders.size() == 3);
  BOOST_TEST(shared_iterations >= 16);
}

BOOST_AUTO_TEST_CASE(bad_configurations_are_refused) {
  const std::vector<std::pair<const char*, void (*)(Configuration&)>> cases{
      {"another array has 5 entries", [](Configuration& l) { l.strides_out.pop_back(); }},
      {"loop 1: its size is 0", [](Configuration& l) { l.dim_sizes[1] = 0; }},
      {"a stride is negative", [](Configuration& l) { l.strides_in0[0] = -1; }},
      {"an m loop has no stride in in1", [](Configuration& l) { l.strides_in1[0] = 1; }},
      {"a k loop has no stride in out", [](Configuration& l) { l.strides_out[5] = 1; }},
      {"a k loop cannot be shared", [](Configuration& l) { l.exec_types[4] = shared; }},
      {"beyond 2^62", [](Configuration& l) { l.dim_sizes[0] = unlimited; }},
      {"cannot have a remainder", [](Configuration& l) { l.remainders = {{0, 9, 3}}; }},
      {"a remainder of 3 does not fit", [](Configuration& l) { l.remainders = {{0, 3, 3}}; }},
      {"a remainder of 26 does not fit", [](Configuration& l) { l.remainders = {{0, 1, 26}}; }},
  };
  for (const auto& [message, spoil] : cases) {
    Configuration loops = in_pieces();
    spoil(loops);
    BOOST_TEST(fails_with(message, [&] { optimize(loops, {}); }));
  }
  Configuration loops = in_pieces();
  BOOST_TEST(
      fails_with("min_kernel_size", [&] { optimize(loops, {.max_kernel_size = 8, .min_kernel_size = 9}); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
