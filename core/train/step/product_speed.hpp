#pragma once

#include "train/step/step_planner.hpp"

namespace ck {

/// The floating-point operations a second that this machine reaches in a product and its gradients, with a
/// matrix like the most common one of the plan's layers. It takes about a quarter of a second.
double measure_product_speed(const StepPlanner& planner, const Plan& backward);

double flops_of(const Plan& plan);

}  // namespace ck
