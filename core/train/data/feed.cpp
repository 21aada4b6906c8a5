#include "train/data/feed.hpp"

#include <cmath>

#include "support/arithmetic.hpp"
#include "train/data/permutation.hpp"

namespace ck {
namespace {

void append(std::vector<Sample>& samples, Example example) {
  std::ranges::move(example, std::back_inserter(samples));
}

}  // namespace

Feed::Feed(const TrainingSettings& settings, EncoderOptions encoding, int ranks, int threads)
    : settings_(settings),
      step_examples_(checked_multiply(checked_multiply(settings.batch, settings.accumulate), ranks)),
      encoder_(std::move(encoding)),
      data_(settings.data, encoder_, threads) {
  if (!settings.validation.empty()) {
    validation_.emplace(settings.validation, encoder_, threads);
  } else if (settings.validation_share > 0) {
    held_out_ =
        std::max<int64_t>(1, std::llround(settings.validation_share * static_cast<double>(data_.size())));
  }
  if (training_examples() < 1) {
    fail(Remedy::hold_out_less, "{}: the share for validation leaves none of its {} examples to train on",
         settings.data.string(), data_.size());
  }
}

int64_t Feed::steps_per_epoch() const { return ceil_div(training_examples(), step_examples_); }

std::vector<Sample> Feed::training_samples(int64_t step) const {
  const int64_t epoch = step / steps_per_epoch();
  const int64_t first = step % steps_per_epoch() * step_examples_;
  std::vector<Sample> samples;
  for (int64_t i = first; i < std::min(first + step_examples_, training_examples()); ++i) {
    append(samples, example(shuffled(i, training_examples(), 1 + epoch)));
  }
  return samples;
}

std::vector<Sample> Feed::validation_samples(int64_t first, int64_t count) const {
  std::vector<Sample> samples;
  for (int64_t i = first; i < std::min(first + count, validation_examples()); ++i) {
    append(samples, validation_ ? validation_->at(i) : example(training_examples() + i));
  }
  return samples;
}

int64_t Feed::longest() const { return std::max(data_.longest(), validation_ ? validation_->longest() : 0); }

int64_t Feed::shuffled(int64_t index, int64_t size, int64_t round) const {
  return settings_.shuffle ? permute(index, size, split_mix(settings_.seed, round)) : index;
}

Example Feed::example(int64_t index) const { return data_.at(shuffled(index, data_.size(), 0)); }

}  // namespace ck
