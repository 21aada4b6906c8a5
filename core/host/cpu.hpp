#pragma once

#include <cstdint>
#include <string>

#include <ckernel/backend.h>

namespace ck {

/// What tells which features can be used: registers on x86, and words from Linux on Arm.
struct CpuRegisters {
  uint32_t leaf1_ecx = 0;
  uint32_t leaf7_ebx = 0;
  uint32_t leaf7_ecx = 0;
  uint32_t leaf7_edx = 0;
  uint32_t leaf7_1_eax = 0;
  /// The highest tile palette, from leaf 0x1D. Some hypervisors show AMX without one.
  uint32_t tile_palettes = 0;
  /// The register sets that the operating system saves.
  uint64_t xcr0 = 0;
  bool is_amd = false;
  uint32_t arm_hwcap = 0;
  uint32_t arm_hwcap2 = 0;
};

ck_features usable_features(const CpuRegisters& registers);
/// Leaves AMX out unless `request_tiles` gets Linux's permission. It is called only if there is AMX to use.
ck_features permitted_features(ck_features usable, bool (*request_tiles)());

/// The features that CKERNEL_MAX_ISA allows.
ck_features isa_cap();
/// This machine, as backends are told of it, within that cap.
ck_host detect_host();

/// Such as "avx2 fma f16c".
std::string describe_features(ck_features features);
/// The same for features that detect_host() left out, with the reason if the CPU does have them.
std::string describe_missing(ck_features missing);
std::string cpu_name();

}  // namespace ck
