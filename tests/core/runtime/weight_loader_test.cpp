#include "runtime/weight_loader.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>
#include <random>

#include "helpers/testing.hpp"
#include "runtime/pages.hpp"
#include "support/arithmetic.hpp"
#include "support/interruption.hpp"
#include "support/notices.hpp"

namespace ck::test {
namespace {

constexpr int64_t padded_band_rows = 6;

/// Each row is followed by as many zeros.
constexpr ck_layout padded_rows{
    sizeof(ck_layout), "padded rows",
    [](const ck_tensor* matrix) { return 2 * sizeof(int32_t) * matrix->shape[0] * matrix->shape[1]; },
    padded_band_rows,
    [](const ck_tensor* band, void* packed) {
      const int64_t columns = band->shape[1];
      for (int64_t row = 0; row < band->shape[0]; ++row) {
        std::copy_n(static_cast<const int32_t*>(band->data) + row * columns, columns,
                    static_cast<int32_t*>(packed) + 2 * row * columns);
      }
    }};

/// Matrices of many sizes, whose elements are numbered from the first one's on. Every fifth holds a copy.
class NumberedWeights final : public WeightSource {
 public:
  static constexpr int count = 14;

  explicit NumberedWeights(uint32_t seed) : buffers_(count), residents_(count), firsts_{1} {
    std::mt19937 random(seed);
    const auto up_to = [&](int64_t limit) { return 1 + static_cast<int64_t>(random() % limit); };
    for (int i = 0; i < count; ++i) {
      // The first has bands that are larger than a huge page.
      const Shape shape = i == 0 ? Shape{7, 90'000} : Shape{up_to(i % 3 == 0 ? 3 : 500), up_to(1500)};
      const Operand operand{std::to_string(i), Role::weight, DType::int32, shape};
      const ck_layout* layout = i == 0 || up_to(3) > 1 ? &padded_rows : nullptr;
      buffers_[i].name = operand.buffer;
      residents_[i] = {operand, layout, stored_bytes(operand, layout)};
      weights_.push_back({&buffers_[i], &residents_[i], i == 0 ? 0 : round_up(weights_.back().end(), 64)});
      firsts_.push_back(firsts_.back() + element_count(shape));
    }
  }

  void check(const Buffer& /*weight*/, const Shape& /*shape*/) const override {}
  bool reads_in_place(const Buffer& weight) const override { return std::stoi(weight.name) % 5 != 4; }

  RowReader open(const Buffer& weight, const Shape& shape) const override {
    BOOST_TEST(copy_.use_count() == 1, "a copy is still held when " << weight.name << " is opened");
    return [this, index = std::stoi(weight.name), columns = shape[1],
            held = reads_in_place(weight) ? nullptr : copy_](int64_t first, int64_t rows, std::byte* out) {
      if (index >= first_broken) fail("weight {} is broken", index);
      auto* const values = reinterpret_cast<int32_t*>(out);
      std::iota(values, values + rows * columns, static_cast<int32_t>(firsts_[index] + first * columns));
      elements_read += rows * columns;
    };
  }

  int64_t bytes() const { return weights_.back().end(); }
  int64_t elements() const { return firsts_.back() - 1; }

  Pages load(int threads) const {
    Pages arena(bytes(), Pages::Size::huge);
    load_weights(*this, weights_, arena.data(), Workers(threads), [](const WeightToLoad& /*weight*/) {});
    return arena;
  }

  std::vector<int32_t> expected() const {
    std::vector<int32_t> arena(bytes() / sizeof(int32_t));
    int32_t number = 1;
    for (const auto& [buffer, resident, offset] : weights_) {
      const Shape& shape = resident->operand.shape;
      int32_t* row = &arena[offset / sizeof(int32_t)];
      for (int64_t i = 0; i < shape[0]; ++i, row += shape[1] * (resident->layout == nullptr ? 1 : 2))
        std::generate_n(row, shape[1], [&] { return number++; });
    }
    return arena;
  }

  int first_broken = count;
  mutable std::atomic<int64_t> elements_read = 0;

 private:
  std::vector<Buffer> buffers_;
  std::vector<Resident> residents_;
  std::vector<WeightToLoad> weights_;
  std::vector<int64_t> firsts_;
  std::shared_ptr<int> copy_ = std::make_shared<int>();
};

}  // namespace

BOOST_AUTO_TEST_SUITE(weight_loader)

BOOST_AUTO_TEST_CASE(each_row_is_read_once_and_lands_in_its_place) {
  for (int round = 0; round < 6; ++round) {
    const NumberedWeights weights(round);
    const Pages arena = weights.load(1 + round % 3);
    BOOST_TEST(std::memcmp(arena.data(), weights.expected().data(), weights.bytes()) == 0, round);
    BOOST_TEST(weights.elements_read == weights.elements(), round);
  }
}

BOOST_AUTO_TEST_CASE(of_several_broken_weights_the_first_is_named) {
  NumberedWeights weights(1);
  for (const int first : {0, 1, 2, 4, 5, 7, 11}) {
    weights.first_broken = first;
    BOOST_TEST(fails_with(fmt::format("weight {} is broken", first), [&] { weights.load(3); }));
  }
}

BOOST_AUTO_TEST_CASE(the_calling_thread_hears_of_progress_and_can_interrupt) {
  const NumberedWeights weights(2);
  std::vector<int64_t> done;
  set_thread_notice_handlers({.on_progress = [&](const ProgressReport& work) { done.push_back(work.done); }});
  weights.load(3);
  set_thread_notice_handlers({});
  BOOST_TEST(std::ranges::is_sorted(done));
  BOOST_TEST(done.at(0) < weights.bytes());
  BOOST_TEST(done.back() == weights.bytes());

  weights.elements_read = 0;
  const auto before = exchange_interruption_check([] { return true; });
  BOOST_CHECK_THROW(weights.load(3), Interrupted);
  exchange_interruption_check(before);
  BOOST_TEST(weights.elements_read < weights.elements());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
