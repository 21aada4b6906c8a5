// The limits of a machine, and which of them bounds some work.
#pragma once

#include <array>
#include <string_view>

#include "ops/instance.hpp"

namespace ck {

/// The coarsest arithmetic that <ckernel/ops.h> allows for an op's products. A kernel may use a finer one.
enum class Arithmetic { fp32, bf16, int8 };
inline constexpr std::array<std::string_view, 3> arithmetic_names{"fp32", "bf16", "int8"};
inline std::string_view name_of(Arithmetic arithmetic) {
  return arithmetic_names[static_cast<size_t>(arithmetic)];
}

Arithmetic arithmetic_of(const OpInstance& op);

struct Work {
  /// By Arithmetic.
  std::array<double, arithmetic_names.size()> flops{};
  double bytes = 0;

  void add(Arithmetic arithmetic, double more_flops, double more_bytes);
  double total_flops() const;
};

Work work_of(const OpInstance& op);

struct Limit;

/// The least time that some work can take, and the limit that accounts for most of it.
struct Bound {
  double seconds;
  const Limit* limit;
};

/// In billions a second. What the CPU lacks, or was not measured, is 0, but never the FMA peak.
struct Roof {
  double fma_gflops = 0;
  double bf16_gflops = 0;
  double int8_gops = 0;
  double tile_bf16_gflops = 0;
  double tile_int8_gops = 0;
  double read_gb_s = 0;

  /// The highest peak that such products may use.
  const Limit& peak_for(Arithmetic arithmetic) const;
  /// The time to compute or the time to read, whichever is longer.
  Bound bound(const Work& work) const;
};

struct Limit {
  double Roof::* rate;
  /// In JSON.
  std::string_view key;
  std::string_view name;
  std::string_view unit;
  /// For a peak.
  Arithmetic arithmetic = Arithmetic::fp32;
};

inline constexpr std::array all_limits{
    Limit{&Roof::fma_gflops, "fma_gflops", "FMA peak", "GFLOP/s"},
    Limit{&Roof::bf16_gflops, "bf16_gflops", "bf16 peak", "GFLOP/s", Arithmetic::bf16},
    Limit{&Roof::int8_gops, "int8_gops", "int8 peak", "GOP/s", Arithmetic::int8},
    Limit{&Roof::tile_bf16_gflops, "tile_bf16_gflops", "bf16 tile peak", "GFLOP/s", Arithmetic::bf16},
    Limit{&Roof::tile_int8_gops, "tile_int8_gops", "int8 tile peak", "GOP/s", Arithmetic::int8},
    Limit{&Roof::read_gb_s, "read_gb_s", "read bandwidth", "GB/s"}};
inline constexpr const Limit& memory_limit = all_limits.back();

}  // namespace ck
