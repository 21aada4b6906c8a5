#include "simd/attention/kv_cache.hpp"

#include <cstring>

#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

template <bool Keys>
size_t cache_bytes(const ck_tensor* cache) {
  return block_count(cache) * KvCache(Keys, cache).block_bytes();
}

constexpr int word_lines = 4;

/// Where an element lies among panels of this depth, if its line is the first of a word.
constexpr int64_t place_of_word(int64_t column, int64_t line, int64_t depth) {
  return (column / panel_width * depth + line) * panel_width + column % panel_width * word_lines;
}

/// One vector of four lines of a panel. `scale_of` takes the line.
[[gnu::always_inline]] inline void dequantize_words(const std::byte* from, int64_t ahead, float* to,
                                                    const auto& scale_of) {
  __builtin_prefetch(from + ahead, 0, 2);
  Words words;
  std::memcpy(&words, from, sizeof words);
  unrolled<word_lines>([&](int line) {
    // At the top of its word a code has its sign.
    const Vec codes = to_floats((words << (24 - 8 * line)) & 0xFF000000U);
    store(to + line * panel_width, codes * (scale_of(line) * splat(0x1p-24F)));
  });
}

}  // namespace

constinit const ck_layout key_layout{sizeof(ck_layout), "key panels", cache_bytes<true>};
constinit const ck_layout value_layout{sizeof(ck_layout), "value panels", cache_bytes<false>};

void KvCache::store(int64_t index, int64_t slot, const float* from) const {
  if (dtype_ == CK_Q8_0) return store_quantized(block(index), slot, from);
  if (keys_) return store_key(block(index), slot, from);
  store_value(block(index), slot, from);
}

void KvCache::store_key(std::byte* to, int64_t slot, const float* from) const {
  to += (slot / panel_width * head_dim_ * panel_width + slot % panel_width) * element_bytes(dtype_);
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

void KvCache::store_value(std::byte* to, int64_t slot, const float* from) const {
  sweep(head_dim_, [&](auto at) {
    const int64_t place =
        (at.offset / panel_width * key_block + slot) * panel_width + at.offset % panel_width;
    if (dtype_ == CK_FP32) {
      simd::store(reinterpret_cast<float*>(to) + place, at.load(from));
    } else {
      store_fp16(reinterpret_cast<uint16_t*>(to) + place, at.load(from));
    }
  });
}

void KvCache::store_quantized(std::byte* to, int64_t slot, const float* from) const {
  auto* const scales = reinterpret_cast<uint16_t*>(to + key_block * head_dim_);
  for (int64_t first = 0; first < head_dim_; first += CK_RUN_LENGTH) {
    const CachedRun run(from + first);
    scales[first / CK_RUN_LENGTH * key_block + slot] = run.scale;
    for (int64_t d = first; d < first + CK_RUN_LENGTH; ++d) {
      const int64_t place = keys_ ? place_of_word(slot, d - d % word_lines, head_dim_) + d % word_lines
                                  : place_of_word(d, slot - slot % word_lines, key_block) + slot % word_lines;
      to[place] = static_cast<std::byte>(run.codes[d - first]);
    }
  }
}

void KvCache::dequantize(int64_t index, int64_t ahead, Slots slots, float* to) const {
  const int64_t head_dim = head_dim_;
  const std::byte* const codes = block(index);
  const auto* scales = reinterpret_cast<const uint16_t*>(codes + key_block * head_dim);
  for (int64_t first = 0; first < head_dim; first += CK_RUN_LENGTH, scales += key_block) {
    for (int64_t slot = slots.first / panel_width * panel_width; slot < round_up(slots.end, panel_width);
         slot += lanes) {
      __builtin_prefetch(reinterpret_cast<const std::byte*>(scales + slot) + ahead, 0, 2);
      const Vec scale = load_fp16(scales + slot);
      if (keys_) {
        const std::byte* from = codes + place_of_word(slot, first, head_dim);
        float* line = to + (slot / panel_width * head_dim + first) * panel_width + slot % panel_width;
        for (int64_t at = 0; at < CK_RUN_LENGTH * panel_width; at += word_lines * panel_width)
          dequantize_words(from + at, ahead, line + at, [&](int /*line*/) { return scale; });
        continue;
      }
      std::array<float, lanes> each{};
      simd::store(each.data(), scale);
      for (int64_t i = 0; i < lanes; i += word_lines) {
        for (int64_t d = first; d < first + CK_RUN_LENGTH; d += lanes) {
          dequantize_words(codes + place_of_word(d, slot + i, key_block), ahead,
                           to + (d / panel_width * key_block + slot + i) * panel_width + d % panel_width,
                           [&](int line) { return splat(each[i + line]); });
        }
      }
    }
  }
}

}  // namespace ck::simd
