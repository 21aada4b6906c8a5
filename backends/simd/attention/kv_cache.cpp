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

/// Copies `lines` pieces of `bytes`, which lie `pitch` apart on both sides.
void copy_pieces(const std::byte* from, std::byte* to, int64_t bytes, int64_t lines, int64_t pitch) {
  const auto copy_each = [&](size_t size) __attribute__((always_inline)) {
#pragma GCC unroll 4
    for (int64_t at = 0; at < lines * pitch; at += pitch) std::memcpy(to + at, from + at, size);
  };
  // Four slots are usual, and a call would cost more than the few moves that they take.
  if (bytes == 8) return copy_each(8);
  if (bytes == 16) return copy_each(16);
  if (bytes == 8 * panel_width) return copy_each(8 * panel_width);
  copy_each(bytes);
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

void KvCache::copy(int64_t index, int64_t slot, int64_t count, std::byte* to, int64_t to_slot) const {
  const std::byte* from = block(index);
  if (dtype_ == CK_Q8_0) return copy_quantized(from, slot, count, to, to_slot);
  const int64_t size = element_bytes(dtype_);
  const int64_t line = panel_width * size;
  if (!keys_) {
    return copy_pieces(from + slot * line, to + to_slot * line, count * line,
                       ceil_div(head_dim_, panel_width), key_block * line);
  }
  const auto place = [&](int64_t at) {
    return at / panel_width * head_dim_ * line + at % panel_width * size;
  };
  copy_pieces(from + place(slot), to + place(to_slot), count * size, head_dim_, line);
}

void KvCache::copy_quantized(const std::byte* from, int64_t slot, int64_t count, std::byte* to,
                             int64_t to_slot) const {
  constexpr int64_t scale = sizeof(uint16_t);
  const int64_t scales = key_block * head_dim_;
  copy_pieces(from + scales + slot * scale, to + scales + to_slot * scale, count * scale,
              head_dim_ / CK_RUN_LENGTH, key_block * scale);
  if (keys_) {
    return copy_pieces(from + place_of_word(slot, 0, head_dim_), to + place_of_word(to_slot, 0, head_dim_),
                       count * word_lines, head_dim_ / word_lines, word_lines * panel_width);
  }
  if (slot % word_lines == 0 && to_slot % word_lines == 0 && count % word_lines == 0) {
    return copy_pieces(from + slot * panel_width, to + to_slot * panel_width, count * panel_width,
                       head_dim_ / panel_width, key_block * panel_width);
  }
  const auto place = [](int64_t d, int64_t at) {
    return place_of_word(d, at - at % word_lines, key_block) + at % word_lines;
  };
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t d = 0; d < head_dim_; ++d) to[place(d, to_slot + i)] = from[place(d, slot + i)];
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
