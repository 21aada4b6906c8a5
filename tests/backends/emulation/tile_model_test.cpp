#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "helpers/testing.hpp"
#include "tile_isa.hpp"

namespace ck::amx {
namespace {

using simd::Pairs;
using Matrix = std::array<std::array<float, simd::lanes>, tile_rows>;
using PairMatrix = std::array<Pairs, tile_rows>;

/// What `action` printed, if it aborted the process of its own in which it ran.
std::string last_words(const std::function<void()>& action) {
  const test::TempDir folder;
  const fs::path log = folder.path() / "stderr";
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);
    std::signal(SIGABRT, SIG_DFL);
    if (std::freopen(log.c_str(), "w", stderr) != nullptr) std::setvbuf(stderr, nullptr, _IONBF, 0);
    action();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT ? test::content_of(log) : "it did not abort";
}

Matrix multiply(Matrix c, const PairMatrix& a, const PairMatrix& b) {
  Tiles tiles;
  tiles.load<0>(c.data(), tile_row_bytes);
  tiles.load<1>(a.data(), tile_row_bytes);
  tiles.load<2>(b.data(), tile_row_bytes);
  tiles.multiply_bf16<0, 1, 2>();
  tiles.store<0>(c.data(), tile_row_bytes);
  return c;
}

struct Configured {
  Configured() { configure_tiles(full_tiles); }
  Configured(const Configured&) = delete;
  Configured& operator=(const Configured&) = delete;
  ~Configured() { release_tiles(); }
};

BOOST_FIXTURE_TEST_SUITE(tile_model, Configured)

BOOST_AUTO_TEST_CASE(a_bad_configuration_aborts) {
  const std::pair<const char*, void (*)(TileConfig&)> cases[] = {
      {"no such palette", [](TileConfig& c) { c.palette = 2; }},
      {"reserved byte", [](TileConfig& c) { c.reserved[13] = 1; }},
      {"too large", [](TileConfig& c) { c.rows[7] = 17; }},
      {"too large", [](TileConfig& c) { c.row_bytes[0] = 68; }},
      {"only one of its two sizes", [](TileConfig& c) { c.rows[3] = 0; }},
      {"too many tiles", [](TileConfig& c) { c.rows[8] = c.row_bytes[8] = 4; }},
      {"no tile configuration", [](TileConfig& c) { c.palette = 0; }},
      {"not configured", [](TileConfig& c) { c.rows[1] = c.row_bytes[1] = 0; }},
      {"whole dwords", [](TileConfig& c) { c.row_bytes[2] = 62; }},
      {"start row", [](TileConfig& c) { c.start_row = 16; }},
      {"do not fit", [](TileConfig& c) { c.rows[0] = 15; }},
      {"do not fit", [](TileConfig& c) { c.row_bytes[2] = 60; }},
      {"do not fit", [](TileConfig& c) { c.rows[2] = 15; }},
      {"did not abort", [](TileConfig& c) { c.row_bytes[1] = 4, c.rows[2] = 1; }},
  };
  for (const auto& entry : cases) {
    const auto run = [&] {
      TileConfig config = full_tiles;
      entry.second(config);
      configure_tiles(config);
      multiply({}, {}, {});
    };
    BOOST_TEST(test::contains(last_words(run), entry.first));
  }
}

BOOST_AUTO_TEST_CASE(a_bad_use_aborts) {
  const std::pair<const char*, void (*)()> cases[] = {
      {"no tile configuration", [] { release_tiles(), Tiles().zero<0>(); }},
      {"no tile configuration", [] { std::thread([] { Tiles().zero<0>(); }).join(); }},
      {"not configured", [] { Tiles().zero<tile_count>(); }},
      {"named twice", [] { Tiles().multiply_bf16<0, 1, 1>(); }},
  };
  for (const auto& [cause, action] : cases) BOOST_TEST(test::contains(last_words(action), cause));
}

BOOST_AUTO_TEST_CASE(the_right_operand_holds_pairs_of_depths) {
  const auto left = [](int m, int k) { return static_cast<float>((m * 7 + k * 3) % 11 - 5); };
  const auto right = [](int k, int n) { return static_cast<float>((k * 5 + n * 9) % 13 - 6); };
  PairMatrix a{};
  PairMatrix b{};
  Matrix expected{};
  for (int i = 0; i < tile_rows; ++i) {
    for (int k = 0; k < 2 * tile_rows; ++k) {
      a[i][k] = ck_fp32_to_bf16(left(i, k));
      b[k / 2][2 * i + k % 2] = ck_fp32_to_bf16(right(k, i));
      for (int n = 0; n < simd::lanes; ++n) expected[i][n] += left(i, k) * right(k, n);
    }
  }
  BOOST_TEST((multiply({}, a, b) == expected));
}

// 2^24 + 1 rounds back to 2^24, so each result shows the order of the additions.
BOOST_AUTO_TEST_CASE(sums_are_taken_in_the_order_of_the_manual) {
  const uint16_t one = ck_fp32_to_bf16(1);
  const uint16_t large = ck_fp32_to_bf16(0x1p24F);
  Pairs ones;
  ones.fill(one);
  BOOST_TEST(multiply({}, {Pairs{large, one, 0, one}}, {ones, ones})[0][0] == 0x1p24F + 2);
  BOOST_TEST(multiply({}, {Pairs{large, one, one, 0}}, {ones, ones})[0][0] == 0x1p24F);
  BOOST_TEST(multiply({{{0x1p24F}}}, {Pairs{one, one}}, {ones})[0][0] == 0x1p24F + 2);
  BOOST_TEST(dot_pairs(simd::splat(1), Pairs{large, one}, ones)[0] == 0x1p24F + 2);
  BOOST_TEST(dot_pairs(simd::splat(1), Pairs{one, large}, ones)[0] == 0x1p24F);
}

BOOST_AUTO_TEST_CASE(subnormals_count_as_zero) {
  const uint16_t subnormal = 0x0040;
  const uint16_t large = ck_fp32_to_bf16(0x1p100F);
  const uint16_t small = ck_fp32_to_bf16(0x1p-64F);
  BOOST_TEST(multiply({}, {Pairs{subnormal}}, {Pairs{large}})[0][0] == 0);
  BOOST_TEST(multiply({}, {Pairs{small}}, {Pairs{small}})[0][0] == 0);
  BOOST_TEST(dot_pairs(simd::splat(0), Pairs{subnormal, small}, Pairs{large, small})[0] == 0);
  Pairs narrow;
  store_narrowed(narrow.data(), simd::splat(-0x1p-127F), simd::splat(0x1p-126F));
  BOOST_TEST(narrow.front() == 0x8000);
  BOOST_TEST(narrow.back() == 0x0080);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace ck::amx
