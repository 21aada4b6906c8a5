// Loops that do nothing but what one of the machine's limits counts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <ckernel/backend.h>

#include "runtime/roof.hpp"

namespace ck::cli {

/// Multiplies and adds in registers, in enough chains to hide the latency.
struct PeakProbe {
  double Roof::* peak;
  ck_features features;
  /// Of one call. A multiply-add counts as two.
  int64_t operations;
  void (*run)();
};

/// The best for such a CPU. There is always one for the FMA peak.
std::optional<PeakProbe> peak_probe(double Roof::* peak, ck_features features);

/// Reads `streams` runs of `lines` cache lines each, side by side. The runs lie end to end.
using ReadProbe = void (*)(const std::byte* data, int streams, int64_t lines);
inline constexpr int64_t probe_line_bytes = 64;

ReadProbe read_probe(ck_features features);

}  // namespace ck::cli
