#pragma once

#include "tile_isa.hpp"
#include "x86/vnni.hpp"

namespace ck::amx {

using namespace sdk;

extern const simd::LinearKernels bf16_products, quantized_products;
extern const simd::TrainingProducts training_products;
extern const ck_kernel embedding, moe, decode_attention, attention, paged_decode_attention, paged_attention;
extern const ck_kernel shared_decode_attention, shared_attention, paged_shared_decode_attention,
    paged_shared_attention;

/// The tile kernels, and avx512's at their own priority for all else, so that this backend alone can
/// run a model of any dtype.
inline constexpr auto kernels = join(
    bf16_products.all(), quantized_products.all(), training_products.all(),
    std::array{&embedding, &moe, &decode_attention, &attention, &paged_decode_attention, &paged_attention},
    std::array{&shared_decode_attention, &shared_attention, &paged_shared_decode_attention,
               &paged_shared_attention},
    x86::kernels);

inline constexpr int64_t priority = 300;

/// Completes a kernel that uses the tiles. They are configured anew for each node, as other code on
/// the thread may have changed them, and released, as tiles in use slow down context switches.
constexpr ck_kernel on_tiles(ck_kernel kernel) {
  kernel.priority = priority;
  kernel.enter = [](const ck_node* /*node*/) { configure_tiles(full_tiles); };
  kernel.leave = release_tiles;
  return kernel;
}

}  // namespace ck::amx
