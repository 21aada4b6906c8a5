#include "common/probes.hpp"

namespace ck::cli {
namespace {

constexpr int64_t rounds = 1 << 18;
constexpr int chains = 12;

constexpr int64_t operations_for(int products_per_instruction) {
  return rounds * chains * products_per_instruction * 2;
}

// These two probes are written over GCC's generic vectors, and compiled once for each instruction set.
template <class Element, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(sizeof(Element) * Lanes)]] = Element;
};

template <int Lanes>
struct Vectors {
  using Floats = typename VectorOf<float, Lanes>::Type;
  using Words = typename VectorOf<uint32_t, Lanes>::Type;

  [[gnu::always_inline]] static void multiply_add() {
    const volatile float unknown = 0.5F;
    const float factor = unknown;
    Floats sums[chains];
#pragma GCC unroll chains
    for (int i = 0; i < chains; ++i) sums[i] = Floats{} + static_cast<float>(i);
    for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll chains
      for (Floats& sum : sums) sum = sum * factor + factor;
    }
    Floats total{};
#pragma GCC unroll chains
    for (const Floats& sum : sums) total += sum;
    [[maybe_unused]] const volatile Floats kept = total;
  }

  [[gnu::always_inline]] static void read(const std::byte* data, int streams, int64_t lines) {
    constexpr int64_t per_line = probe_line_bytes / sizeof(Words);
    const auto* words = reinterpret_cast<const Words*>(data);
    Words total{};
    for (int64_t line = 0; line < lines; ++line) {
      for (int stream = 0; stream < streams; ++stream) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < per_line; ++i) total ^= words[(stream * lines + line) * per_line + i];
      }
    }
    [[maybe_unused]] const volatile Words kept = total;
  }
};

#ifdef __x86_64__
[[gnu::target("avx512f")]] void fma_512() { Vectors<16>::multiply_add(); }
[[gnu::target("avx2,fma")]] void fma_256() { Vectors<8>::multiply_add(); }
[[gnu::target("avx512f")]] void read_512(const std::byte* data, int streams, int64_t lines) {
  Vectors<16>::read(data, streams, lines);
}
[[gnu::target("avx2,fma")]] void read_256(const std::byte* data, int streams, int64_t lines) {
  Vectors<8>::read(data, streams, lines);
}

// The others are assembly, which needs no compiler flag and which no optimiser shortens. A step adds to
// register number \sum, and has those from 12 on for itself.
#define CK_REPEAT_X86(step)                                                                            \
  int64_t left = rounds;                                                                               \
  asm volatile("vzeroall\n1:\n.irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n" step                               \
               "\n.endr\ndec %0\njnz 1b\nvzeroupper"                                                   \
               : "+r"(left)                                                                            \
               :                                                                                       \
               : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
                 "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

void short_sums_256() {
  CK_REPEAT_X86("vpmaddubsw %%ymm14, %%ymm15, %%ymm12; vpaddw %%ymm12, %%ymm\\sum, %%ymm\\sum");
}
void short_sums_512() {
  CK_REPEAT_X86("vpmaddubsw %%zmm14, %%zmm15, %%zmm12; vpaddw %%zmm12, %%zmm\\sum, %%zmm\\sum");
}
void vnni_256() { CK_REPEAT_X86("%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\sum"); }
void vnni_512() { CK_REPEAT_X86("vpdpbusd %%zmm14, %%zmm15, %%zmm\\sum"); }
void bf16_512() { CK_REPEAT_X86("vdpbf16ps %%zmm14, %%zmm15, %%zmm\\sum"); }
#undef CK_REPEAT_X86

constexpr int64_t tile_rounds = 1 << 15;
constexpr int64_t tile_chains = 6;

constexpr int64_t tile_operations(int64_t depth) { return tile_rounds * tile_chains * 16 * 16 * depth * 2; }

/// The operand of LDTILECFG, for eight tiles of the largest size. Loading it sets them to zero.
constexpr std::array<uint8_t, 64> whole_tiles = [] {
  std::array<uint8_t, 64> config{1};
  for (size_t tile = 0; tile < 8; ++tile) {
    config[16 + 2 * tile] = 64;
    config[48 + tile] = 16;
  }
  return config;
}();

#define CK_REPEAT_ON_TILES(instruction)                                          \
  int64_t left = tile_rounds;                                                    \
  asm volatile("ldtilecfg %1\n1:\n.irp sum,0,1,2,3,4,5\n" instruction            \
               " %%tmm7, %%tmm6, %%tmm\\sum\n.endr\ndec %0\njnz 1b\ntilerelease" \
               : "+r"(left)                                                      \
               : "m"(whole_tiles)                                                \
               : "cc")

void bf16_tiles() { CK_REPEAT_ON_TILES("tdpbf16ps"); }
void int8_tiles() { CK_REPEAT_ON_TILES("tdpbssd"); }
#undef CK_REPEAT_ON_TILES
#endif

#ifdef __aarch64__
// Cores with four vector units need more chains, so a round has twice as many steps. Each adds to register
// number \sum, which is cleared first, as are its factors.
#define CK_ARM_SUMS ".irp sum,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23"
#define CK_REPEAT_ARM(step)                                                                             \
  int64_t left = rounds / 2;                                                                            \
  asm volatile(CK_ARM_SUMS ",24\nmovi v\\sum\\().2d, 0\n.endr\n1:\n" CK_ARM_SUMS "\n" step              \
                           "\n.endr\nsubs %0, %0, 1\nb.ne 1b"                                           \
               : "+r"(left)                                                                             \
               :                                                                                        \
               : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", \
                 "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24")

void fma_neon() { CK_REPEAT_ARM("fmla v\\sum\\().4s, v24.4s, v24.4s"); }
void short_sums_neon() { CK_REPEAT_ARM("smlal v\\sum\\().8h, v24.8b, v24.8b"); }
[[gnu::target("arch=armv8.2-a+dotprod")]] void dots_neon() {
  CK_REPEAT_ARM("sdot v\\sum\\().4s, v24.16b, v24.16b");
}
[[gnu::target("arch=armv8.2-a+i8mm")]] void matrices_neon() {
  CK_REPEAT_ARM("smmla v\\sum\\().4s, v24.16b, v24.16b");
}
#undef CK_REPEAT_ARM
#undef CK_ARM_SUMS
#endif

/// For each peak, the best comes first.
constexpr PeakProbe peak_probes[] = {
#ifdef __x86_64__
    {&Roof::fma_gflops, CK_CPU_AVX512F, operations_for(16), fma_512},
    {&Roof::fma_gflops, CK_CPU_AVX2 | CK_CPU_FMA, operations_for(8), fma_256},
    {&Roof::bf16_gflops, CK_CPU_AVX512F | CK_CPU_AVX512_BF16, operations_for(32), bf16_512},
    {&Roof::int8_gops, CK_CPU_AVX512F | CK_CPU_AVX512_VNNI, operations_for(64), vnni_512},
    {&Roof::int8_gops, CK_CPU_AVX512BW, operations_for(64), short_sums_512},
    {&Roof::int8_gops, CK_CPU_AVX_VNNI, operations_for(32), vnni_256},
    {&Roof::int8_gops, CK_CPU_AVX2, operations_for(32), short_sums_256},
    {&Roof::tile_bf16_gflops, CK_CPU_AMX_TILE | CK_CPU_AMX_BF16, tile_operations(32), bf16_tiles},
    {&Roof::tile_int8_gops, CK_CPU_AMX_TILE | CK_CPU_AMX_INT8, tile_operations(64), int8_tiles},
#endif
#ifdef __aarch64__
    {&Roof::fma_gflops, CK_CPU_NEON, operations_for(4), fma_neon},
    {&Roof::int8_gops, CK_CPU_I8MM, operations_for(32), matrices_neon},
    {&Roof::int8_gops, CK_CPU_DOTPROD, operations_for(16), dots_neon},
    {&Roof::int8_gops, CK_CPU_NEON, operations_for(8), short_sums_neon},
#endif
    {&Roof::fma_gflops, 0, operations_for(4), Vectors<4>::multiply_add}};

}  // namespace

std::optional<PeakProbe> peak_probe(double Roof::* peak, ck_features features) {
  for (const PeakProbe& probe : peak_probes) {
    if (probe.peak == peak && (probe.features & ~features) == 0) return probe;
  }
  return std::nullopt;
}

ReadProbe read_probe([[maybe_unused]] ck_features features) {
#ifdef __x86_64__
  if ((features & CK_CPU_AVX512F) != 0) return read_512;
  if ((features & CK_CPU_AVX2) != 0 && (features & CK_CPU_FMA) != 0) return read_256;
#endif
  return Vectors<4>::read;
}

}  // namespace ck::cli
