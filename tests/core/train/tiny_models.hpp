// The tiny models in training. tools/fixtures/make_training_fixtures.py makes the batches and the answers.
#pragma once

#include <string>
#include <vector>

#include "helpers/testing.hpp"
#include "train/export/export.hpp"

namespace ck::test {

using Arrays = ByName<std::vector<float>>;

/// The tensors of a file whose names start with `prefix`, without it, as fp32.
Arrays read_arrays(const fs::path& file, std::string_view prefix = "");
/// For BOOST_TEST: whether both have the same names, and each array is within this relative RMS error.
boost::test_tools::assertion_result agree(const Arrays& actual, const Arrays& expected, double tolerance);

const std::vector<Batch>& batches();
double label_count(const Batch& batch);

Model tiny_model(const std::string& name, DType dtype = DType::fp32);
/// With the length of the batches, and AdamW as in the fixtures.
TrainerOptions usual_options();

/// What export_gradients writes.
Arrays gradients_of(const Trainer& trainer);

struct Curve {
  std::vector<double> losses;
  std::vector<double> norms;
};

/// Goes round the batches, and clips the gradients as the fixtures did.
Curve train(Trainer& trainer, int steps, double rate);

}  // namespace ck::test
