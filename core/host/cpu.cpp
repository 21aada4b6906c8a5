#include "host/cpu.hpp"

#include <strings.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "support/error.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace ck {
namespace {

constexpr uint64_t ymm_state = 0x6;
constexpr uint64_t zmm_state = 0xE6;
constexpr uint64_t tile_state = 0x60000;

struct Feature {
  ck_features flag;
  std::string_view name;
  uint32_t CpuRegisters::* word;
  int bit;
  uint64_t state;
};

constexpr std::array<Feature, 17> all_features{{
    {CK_CPU_NEON, "neon", &CpuRegisters::arm_hwcap, 1, 0},
    {CK_CPU_DOTPROD, "dotprod", &CpuRegisters::arm_hwcap, 20, 0},
    {CK_CPU_I8MM, "i8mm", &CpuRegisters::arm_hwcap2, 13, 0},
    {CK_CPU_AVX2, "avx2", &CpuRegisters::leaf7_ebx, 5, ymm_state},
    {CK_CPU_FMA, "fma", &CpuRegisters::leaf1_ecx, 12, ymm_state},
    {CK_CPU_F16C, "f16c", &CpuRegisters::leaf1_ecx, 29, ymm_state},
    {CK_CPU_AVX_VNNI, "avx_vnni", &CpuRegisters::leaf7_1_eax, 4, ymm_state},
    {CK_CPU_AVX512F, "avx512f", &CpuRegisters::leaf7_ebx, 16, zmm_state},
    {CK_CPU_AVX512BW, "avx512bw", &CpuRegisters::leaf7_ebx, 30, zmm_state},
    {CK_CPU_AVX512DQ, "avx512dq", &CpuRegisters::leaf7_ebx, 17, zmm_state},
    {CK_CPU_AVX512VL, "avx512vl", &CpuRegisters::leaf7_ebx, 31, zmm_state},
    {CK_CPU_AVX512_VNNI, "avx512_vnni", &CpuRegisters::leaf7_ecx, 11, zmm_state},
    {CK_CPU_AVX512_BF16, "avx512_bf16", &CpuRegisters::leaf7_1_eax, 5, zmm_state},
    {CK_CPU_FAST_AVX512_BF16, "fast_avx512_bf16", &CpuRegisters::leaf7_1_eax, 5, zmm_state},
    {CK_CPU_AMX_TILE, "amx_tile", &CpuRegisters::leaf7_edx, 24, tile_state},
    {CK_CPU_AMX_BF16, "amx_bf16", &CpuRegisters::leaf7_edx, 22, tile_state},
    {CK_CPU_AMX_INT8, "amx_int8", &CpuRegisters::leaf7_edx, 25, tile_state},
}};

constexpr ck_features amx_features = CK_CPU_AMX_TILE | CK_CPU_AMX_BF16 | CK_CPU_AMX_INT8;
constexpr ck_features arm_features = CK_CPU_NEON | CK_CPU_DOTPROD | CK_CPU_I8MM;

#ifdef __x86_64__
struct Leaf {
  uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
};

Leaf cpuid(uint32_t leaf, uint32_t subleaf = 0) {
  Leaf result;
  __get_cpuid_count(leaf, subleaf, &result.eax, &result.ebx, &result.ecx, &result.edx);
  return result;
}

CpuRegisters read_registers() {
  const Leaf leaf7 = cpuid(7);
  CpuRegisters registers{cpuid(1).ecx, leaf7.ebx, leaf7.ecx, leaf7.edx, cpuid(7, 1).eax, cpuid(0x1D).eax};
  registers.is_amd = cpuid(0).ebx == signature_AMD_ebx;
  if ((registers.leaf1_ecx & bit_OSXSAVE) != 0) {
    uint32_t low = 0;
    uint32_t high = 0;
    asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    registers.xcr0 = uint64_t{high} << 32 | low;
  }
  return registers;
}

// Linux keeps the tile registers from a process until it asks, and refuses if a signal stack is too small.
bool ask_linux_for_tiles() {
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}
#else
CpuRegisters read_registers() {
  CpuRegisters registers;
#ifdef __aarch64__
  registers.arm_hwcap = static_cast<uint32_t>(getauxval(AT_HWCAP));
  registers.arm_hwcap2 = static_cast<uint32_t>(getauxval(AT_HWCAP2));
#endif
  return registers;
}

bool ask_linux_for_tiles() { return false; }
#endif

int64_t cache_bytes(int name, int64_t usual) {
  const int64_t bytes = sysconf(name);
  return bytes > 0 ? bytes : usual;
}

}  // namespace

ck_features usable_features(const CpuRegisters& registers) {
  ck_features features = 0;
  for (const Feature& feature : all_features) {
    const bool present = (registers.*feature.word >> feature.bit & 1) != 0;
    if (present && (registers.xcr0 & feature.state) == feature.state) features |= feature.flag;
  }
  if (!registers.is_amd) features &= ~ck_features{CK_CPU_FAST_AVX512_BF16};
  return registers.tile_palettes == 0 ? features & ~amx_features : features;
}

ck_features permitted_features(ck_features usable, bool (*request_tiles)()) {
  return (usable & amx_features) == 0 || request_tiles() ? usable : usable & ~amx_features;
}

ck_features isa_cap() {
  constexpr std::array<std::pair<const char*, ck_features>, 10> caps{{
      {"scalar", 0},
      {"avx2", CK_CPU_AVX512F - 1},
      {"avx_vnni", (CK_CPU_AVX512F - 1) | CK_CPU_AVX_VNNI},
      {"avx512", CK_CPU_AVX512_VNNI - 1},
      {"avx512_vnni", (CK_CPU_AVX512_BF16 - 1) | CK_CPU_AVX_VNNI},
      {"avx512_bf16", (CK_CPU_AMX_TILE - 1) | CK_CPU_AVX_VNNI | CK_CPU_FAST_AVX512_BF16},
      {"amx", ~arm_features},
      {"neon", CK_CPU_NEON},
      {"dotprod", CK_CPU_NEON | CK_CPU_DOTPROD},
      {"i8mm", arm_features},
  }};
  const char* wanted = std::getenv("CKERNEL_MAX_ISA");
  if (wanted == nullptr || *wanted == '\0') return ~ck_features{0};
  for (const auto& [name, features] : caps) {
    if (strcasecmp(name, wanted) != 0) continue;
    if (features == 0) return 0;
    // One architecture's cap leaves the other alone, so that a setting can be shared by unlike machines.
    return features | ((features & arm_features) != 0 ? ~arm_features : arm_features);
  }
  fail(
      "CKERNEL_MAX_ISA is \"{}\"; expected scalar, avx2, avx_vnni, avx512, avx512_vnni, avx512_bf16, amx, "
      "neon, dotprod or i8mm",
      wanted);
}

ck_host detect_host() {
  const ck_features features =
      permitted_features(usable_features(read_registers()) & isa_cap(), ask_linux_for_tiles);
  return {.struct_size = sizeof(ck_host),
          .abi_major = CK_ABI_MAJOR,
          .abi_minor = CK_ABI_MINOR,
          .features = features,
          .l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
          .l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 512 << 10)};
}

std::string describe_features(ck_features features) {
  std::string text;
  for (const Feature& feature : all_features) {
    if ((features & feature.flag) != 0) text += fmt::format(" {}", feature.name);
    features &= ~feature.flag;
  }
  if (features != 0) text += fmt::format(" unknown({:#x})", features);
  return text.empty() ? "none" : text.substr(1);
}

std::string describe_missing(ck_features missing) {
  const ck_features present = missing & usable_features(read_registers());
  if (present == 0) return describe_features(missing);
  return describe_features(missing) + ((present & ~isa_cap()) != 0
                                           ? " (CKERNEL_MAX_ISA hides what the CPU has)"
                                           : " (Linux refused this process the tile registers)");
}

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  std::string implementer;
  for (std::string line; std::getline(info, line);) {
    const auto value = [&] { return line.substr(line.find(':') + 2); };
    if (line.starts_with("model name")) return value();
    // On Arm, Linux gives only numbers.
    if (line.starts_with("CPU implementer")) implementer = value();
    if (line.starts_with("CPU part")) return "Arm, implementer " + implementer + ", part " + value();
  }
  return "unknown";
}

}  // namespace ck
