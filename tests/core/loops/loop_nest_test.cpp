#include "loops/loop_nest.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "helpers/testing.hpp"
#include "loops/optimizer.hpp"

namespace ck::test {

using namespace loops;
using Triple = std::array<int64_t, 3>;

BOOST_AUTO_TEST_SUITE(loop_nests)

BOOST_AUTO_TEST_CASE(tasks_cover_each_index_once_in_whole_tiles_within_the_limits) {
  std::minstd_rand random(1);
  const auto up_to = [&](int64_t limit) { return 1 + static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 500; ++trial) {
    const Triple extents{up_to(5), up_to(23), up_to(40)};
    const Triple tiles{up_to(2), up_to(6), up_to(16)};
    const Triple max_sizes{up_to(9), up_to(30), up_to(60)};
    const LoopNest nest(extents, tiles, max_sizes, up_to(40));

    std::vector<int> visits(extents[0] * extents[1] * extents[2]);
    bool well_cut = true;
    for (int64_t task = 0; task < nest.task_count(); ++task) {
      Triple begin{};
      Triple end{};
      nest.locate(task, begin.data(), end.data());
      for (size_t i = 0; i < 3; ++i) {
        well_cut = well_cut && begin[i] < end[i] && begin[i] % tiles[i] == 0 &&
                   (end[i] % tiles[i] == 0 || end[i] == extents[i]) &&
                   end[i] - begin[i] <= std::max(tiles[i], max_sizes[i] / tiles[i] * tiles[i]);
      }
      for (int64_t a = begin[0]; a < end[0]; ++a) {
        for (int64_t b = begin[1]; b < end[1]; ++b) {
          for (int64_t c = begin[2]; c < end[2]; ++c) ++visits.at((a * extents[1] + b) * extents[2] + c);
        }
      }
    }
    BOOST_TEST(well_cut, "trial " << trial);
    BOOST_TEST(std::ranges::count(visits, 1) == std::ssize(visits), "trial " << trial);
  }
}

BOOST_AUTO_TEST_CASE(the_innermost_loop_is_cut_first) {
  const std::array<int64_t, 2> extents{512, 64};
  const std::array<int64_t, 2> tiles{8, 16};
  BOOST_TEST(LoopNest(extents, tiles, extents, 1).describe("mn") == "m prim 512, n prim 64");
  BOOST_TEST(LoopNest(extents, tiles, extents, 2).describe("mn") == "n shared 2, m prim 512, n prim 32");
  BOOST_TEST(LoopNest(extents, tiles, extents, 8).describe("mn") ==
             "n shared 4, m shared 2, m prim 256, n prim 16");
}

BOOST_AUTO_TEST_CASE(a_sum_is_cut_for_the_cache_but_never_for_threads) {
  for (const int64_t threads : {1, 64}) {
    std::vector<Dimension> dimensions{{DimType::k, ExecType::prim, 100, 3, 1, 0}};
    split_dimensions(dimensions, {.thread_target = threads, .max_kernel_size = 50});
    create_shared_loops(dimensions, threads);
    BOOST_TEST_REQUIRE(dimensions.size() == 2);
    BOOST_TEST((dimensions[0].exec_type == ExecType::seq && dimensions[0].size == 2));
    BOOST_TEST(
        (dimensions[0].stride_in0 == 150 && dimensions[0].stride_in1 == 50 && dimensions[1].size == 50));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
