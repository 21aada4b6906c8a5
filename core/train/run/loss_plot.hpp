#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ck {

struct LossPoint {
  int64_t step;
  float loss;
};

struct LossCurves {
  std::vector<LossPoint> training;
  std::vector<LossPoint> validation;
};

/// An SVG picture of a run of `steps` steps. Where several steps share a pixel, it shows their mean.
std::string plot_losses(const LossCurves& curves, int64_t steps);

}  // namespace ck
