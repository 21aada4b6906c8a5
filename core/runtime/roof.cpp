#include "runtime/roof.hpp"

#include <algorithm>
#include <numeric>

namespace ck {
namespace {

Arithmetic arithmetic_for(const Operand& operand) {
  if (operand.shape.size() < 2) return Arithmetic::fp32;
  if (operand.role == Role::weight && is_quantized(operand.dtype)) {
    // fp8 has no integer codes, and training multiplies across a weight's blocks too.
    return operand.is_constant() && operand.dtype != DType::fp8 ? Arithmetic::int8 : Arithmetic::bf16;
  }
  const bool is_fp16_cache = operand.role == Role::state && operand.dtype == DType::fp16;
  return operand.dtype == DType::bf16 || is_fp16_cache ? Arithmetic::bf16 : Arithmetic::fp32;
}

}  // namespace

Arithmetic arithmetic_of(const OpInstance& op) {
  Arithmetic coarsest = Arithmetic::fp32;
  for (const auto& operand : op.operands) {
    if (operand) coarsest = std::max(coarsest, arithmetic_for(*operand));
  }
  return coarsest;
}

void Work::add(Arithmetic arithmetic, double more_flops, double more_bytes) {
  flops[static_cast<size_t>(arithmetic)] += more_flops;
  bytes += more_bytes;
}

double Work::total_flops() const { return std::accumulate(flops.begin(), flops.end(), 0.0); }

Work work_of(const OpInstance& op) {
  Work work;
  work.add(arithmetic_of(op), op.flops(), op.bytes());
  return work;
}

const Limit& Roof::peak_for(Arithmetic arithmetic) const {
  const Limit* highest = &all_limits.front();
  for (const Limit& limit : all_limits) {
    if (&limit != &memory_limit && limit.arithmetic <= arithmetic && this->*limit.rate > this->*highest->rate)
      highest = &limit;
  }
  return *highest;
}

Bound Roof::bound(const Work& work) const {
  std::array<double, all_limits.size()> seconds{};
  for (size_t i = 0; i < work.flops.size(); ++i) {
    const Limit& peak = peak_for(static_cast<Arithmetic>(i));
    seconds[&peak - all_limits.data()] += work.flops[i] / (this->*peak.rate * 1e9);
  }
  const double computing = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  const double reading = read_gb_s > 0 ? work.bytes / (read_gb_s * 1e9) : 0;
  if (reading > computing) return {reading, &memory_limit};
  return {computing, &all_limits[std::ranges::max_element(seconds) - seconds.begin()]};
}

}  // namespace ck
