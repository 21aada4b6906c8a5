// The encoders that tools/fixtures/make_encoder_fixtures.py makes, and what sentence-transformers gives.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "formats/safetensors.hpp"
#include "helpers/testing.hpp"
#include "ir/encoder_names.hpp"
#include "models/models.hpp"
#include "runtime/session.hpp"

namespace ck::test {

inline constexpr double encoder_tolerance = 1e-4;

inline double largest_difference(std::span<const float> actual, std::span<const float> expected) {
  BOOST_TEST_REQUIRE(actual.size() == expected.size());
  double largest = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double difference = std::abs(actual[i] - expected[i]);
    if (std::isnan(difference)) return difference;
    largest = std::max(largest, difference);
  }
  return largest;
}

struct EncoderReference {
  explicit EncoderReference(const std::string& name)
      : folder(fixture("encoders") / name), tensors(read_tensors(folder / "expected.safetensors")) {}

  bool gives_scores() const { return tensors.contains("logits"); }
  const char* output() const { return gives_scores() ? names::scores : names::embeddings; }
  /// What the graph's output should be.
  std::vector<float> expected() const { return floats_of(tensors.at(gives_scores() ? "logits" : "results")); }

  /// One step on all the inputs.
  ByName<Tensor> run(const Model& model, const std::string& backend = usable_backends().front()) const {
    ByName<Tensor> inputs;
    for (const Buffer& buffer : model.graph.buffers) {
      if (buffer.role == Role::input) inputs[buffer.name] = tensors.at(buffer.name);
    }
    const auto engine = engine_for(model, backend);
    return Session(*engine, 1, {{names::texts, tensors.at(names::spans).shape[0]}}).evaluate(inputs);
  }

  /// In the result, or in the first rows of the last hidden state.
  double error_of(const Model& model, const std::string& backend = usable_backends().front()) const {
    const ByName<Tensor> outputs = run(model, backend);
    const std::span<const float> hidden = values_of<float>(tensors.at(names::hidden));
    return std::max(
        largest_difference(values_of<float>(outputs.at(output())), expected()),
        largest_difference(values_of<float>(outputs.at(names::hidden)).first(hidden.size()), hidden));
  }

  fs::path folder;
  ByName<Tensor> tensors;
};

inline void for_each_encoder(const std::function<void(const EncoderReference&)>& check) {
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("encoders"))) {
    BOOST_TEST_CONTEXT(entry.path().filename()) try {
      check(EncoderReference(entry.path().filename()));
    } catch (const Error& error) {
      BOOST_ERROR(error.what());
    }
  }
}

}  // namespace ck::test
