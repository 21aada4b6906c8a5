#include "simd/attention/kv_cache.hpp"

#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

size_t key_bytes(const ck_tensor* cache) { return cache->shape[0] * KvCache(cache).key_head_bytes(); }
size_t value_bytes(const ck_tensor* cache) { return cache->shape[0] * KvCache(cache).value_head_bytes(); }

}  // namespace

constinit const ck_layout key_layout{sizeof(ck_layout), "key panels", key_bytes};
constinit const ck_layout value_layout{sizeof(ck_layout), "value panels", value_bytes};

void KvCache::store_key(int64_t head, int64_t slot, const float* from) const {
  std::byte* const to = key(head, slot);
  if (dtype_ == CK_FP32) {
    for (int64_t d = 0; d < head_dim_; ++d) reinterpret_cast<float*>(to)[d * panel_width] = from[d];
    return;
  }
  sweep(head_dim_, [&](auto at) {
    std::array<uint16_t, lanes> narrow{};
    store_fp16(narrow.data(), at.load(from));
    for (int i = 0; i < at.count; ++i)
      reinterpret_cast<uint16_t*>(to)[(at.offset + i) * panel_width] = narrow[i];
  });
}

void KvCache::store_value(int64_t head, int64_t slot, const float* from) const {
  std::byte* const first = value(head, slot);
  sweep(head_dim_, [&](auto at) {
    std::byte* to = first + at.offset / panel_width * value_panel_bytes() + bytes(at.offset % panel_width);
    if (dtype_ == CK_FP32) {
      store(reinterpret_cast<float*>(to), at.load(from));
    } else {
      store_fp16(reinterpret_cast<uint16_t*>(to), at.load(from));
    }
  });
}

}  // namespace ck::simd
