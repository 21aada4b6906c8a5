#include "encode/encoder_job.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "host/resources.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

uint64_t next_job_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

int64_t result_width(const EncoderLanguage& language, const ResultOptions& options) {
  if (language.gives_scores() && (options.dimensions != 0 || options.normalize))
    fail("the model gives scores, which can be neither shortened nor normalised");
  if (options.dimensions < 0 || options.dimensions > language.width())
    fail("the model's vectors have 1 to {} dimensions, and not {}", language.width(), options.dimensions);
  return options.dimensions == 0 ? language.width() : options.dimensions;
}

void scale_to_unit(std::span<float> vector) {
  constexpr double least_length = 1e-12;
  double squares = 0;
  for (const double value : vector) squares += value * value;
  const double length = std::max(std::sqrt(squares), least_length);
  for (float& value : vector) value = static_cast<float>(value / length);
}

}  // namespace

EncoderJob::EncoderJob(const EncoderLanguage& language, std::vector<EncoderInput> inputs,
                       const ResultOptions& options)
    : language_(&language),
      inputs_(std::move(inputs)),
      options_(options),
      serial_(next_job_serial()),
      width_(result_width(language, options)) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const EncoderInput& input = inputs_[i];
    if (input.ids.empty() || input.types.size() > input.ids.size())
      fail("input {} has {} tokens and {} types", i, input.ids.size(), input.types.size());
    waiting_.emplace(std::ssize(input.ids), i);
    tokens_ += std::ssize(input.ids);
  }
  // Asking the system takes longer than a small job does.
  constexpr int64_t surely_fits = int64_t{64} << 20;
  const int64_t bytes = std::ssize(inputs_) * width_ * int64_t{sizeof(float)};
  if (bytes > surely_fits) check_that_it_fits("the results", {{"vectors", bytes}});
  results_.resize(inputs_.size() * width_);
}

void EncoderJob::finish(size_t input, std::span<const float> output) {
  const std::span result = std::span(results_).subspan(input * width_, width_);
  std::copy_n(output.begin(), width_, result.begin());
  if (language_->gives_scores()) {
    if (!options_.raw_scores) language_->activate(result);
  } else if (language_->normalizes() ? width_ < std::ssize(output) : options_.normalize) {
    scale_to_unit(result);
  }
  waiting_.erase({std::ssize(inputs_[input].ids), input});
  tokens_done_ += std::ssize(inputs_[input].ids);
}

}  // namespace ck
