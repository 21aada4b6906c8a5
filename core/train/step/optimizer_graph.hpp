// The optimiser's work is graphs like any other, so the backends' kernels do it.
#pragma once

#include <array>

#include "train/step/trainer.hpp"

namespace ck {

/// What a parameter's arrays are called in these graphs: the weight's name, and then one of these.
namespace suffixes {
inline constexpr const char* values = "/values";
inline constexpr const char* gradient = "/gradient";
inline constexpr const char* mean = "/mean";
inline constexpr const char* variance = "/variance";
inline constexpr const char* rounded = "/rounded";
inline constexpr const char* squares = "/squares";
inline constexpr std::array all{values, gradient, mean, variance, rounded, squares};
}  // namespace suffixes

/// Has an output for each parameter: the sum of the squares of each row of its gradient.
Graph squares_graph(std::span<const Parameter> parameters);

/// Has the inputs `rate`, `factor` and `count` of the op adamw.
Graph update_graph(std::span<const Parameter> parameters, const AdamW& settings);

}  // namespace ck
