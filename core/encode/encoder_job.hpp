#pragma once

#include <set>
#include <span>
#include <utility>
#include <vector>

#include "encode/encoder_language.hpp"

namespace ck {

struct ResultOptions {
  /// Keeps only the first numbers of a vector, and normalises again if the model does. 0 keeps all.
  int64_t dimensions = 0;
  /// Gives vectors length 1 even if the model does not.
  bool normalize = false;
  /// Gives scores as logits, without the model's activation.
  bool raw_scores = false;
};

/// Some inputs, and their results as an Encoder computes them, in no fixed order. To cancel it, drop it.
class EncoderJob {
 public:
  /// Any thread may make one. Fails on options that do not suit the model. The language must outlive it.
  EncoderJob(const EncoderLanguage& language, std::vector<EncoderInput> inputs,
             const ResultOptions& options = {});

  const std::vector<EncoderInput>& inputs() const { return inputs_; }
  /// Of all the inputs, and of those that have their results.
  int64_t tokens() const { return tokens_; }
  int64_t tokens_done() const { return tokens_done_; }
  bool finished() const { return tokens_done_ == tokens_; }

  /// The numbers in each result.
  int64_t width() const { return width_; }
  /// [inputs, width], once it is finished.
  std::span<const float> results() const { return results_; }
  std::span<const float> result(size_t input) const { return results().subspan(input * width_, width_); }

 private:
  friend class Encoder;
  /// An input's length and its number.
  using Waiting = std::set<std::pair<int64_t, size_t>>;

  /// Takes the input's row of the graph's output.
  void finish(size_t input, std::span<const float> output);

  const EncoderLanguage* language_;
  std::vector<EncoderInput> inputs_;
  ResultOptions options_;
  /// Tells it from a later job at the same address.
  uint64_t serial_;
  int64_t width_;
  int64_t tokens_ = 0;
  int64_t tokens_done_ = 0;
  /// The inputs that have no result yet.
  Waiting waiting_;
  std::vector<float> results_;
};

}  // namespace ck
