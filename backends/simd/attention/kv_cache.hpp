// The layout of the KV cache, which lets both of attention's products run on the microkernel. It is a row
// of blocks, each with key_block slots of one head. A block of keys is panels of slots,
// [key_block / panel_width, head_dim, panel_width]. One of values is panels of columns,
// [head_dim / panel_width, key_block, panel_width].
//
// In q8_0 each four lines of a panel are interleaved, so that a lane's word holds a code of each. The
// scales follow the panels, as fp16 [head_dim / CK_RUN_LENGTH, key_block].
#pragma once

#include "simd/attention/softmax.hpp"
#include "simd/products/panels.hpp"

namespace ck::simd {

/// The keys or the values.
class KvCache {
 public:
  KvCache(bool keys, ck_dtype dtype, void* data, int64_t head_dim)
      : keys_(keys), dtype_(dtype), data_(static_cast<std::byte*>(data)), head_dim_(head_dim) {}
  KvCache(bool keys, const ck_tensor* tensor) : KvCache(keys, tensor->dtype, tensor->data, columns(tensor)) {}

  ck_dtype dtype() const { return dtype_; }
  int64_t block_bytes() const {
    if (dtype_ == CK_Q8_0) return key_block * head_dim_ / CK_RUN_LENGTH * ck_block_bytes(CK_Q8_0);
    return key_block * (keys_ ? head_dim_ : round_up(head_dim_, panel_width)) * element_bytes(dtype_);
  }
  std::byte* block(int64_t index) const { return data_ + index * block_bytes(); }

  /// `slot` is within the block.
  void store(int64_t index, int64_t slot, const float* from) const;
  /// For q8_0: writes these slots of a block, and perhaps a few around them, into a block of fp32.
  /// It prefetches what lies `ahead` bytes on.
  void dequantize(int64_t index, int64_t ahead, Slots slots, float* to) const;
  /// Copies `count` slots from `slot` on into another block. In neither may they leave a panel of slots.
  void copy(int64_t index, int64_t slot, int64_t count, std::byte* to, int64_t to_slot) const;

 private:
  void copy_quantized(const std::byte* from, int64_t slot, int64_t count, std::byte* to,
                      int64_t to_slot) const;
  void store_key(std::byte* to, int64_t slot, const float* from) const;
  void store_value(std::byte* to, int64_t slot, const float* from) const;
  void store_quantized(std::byte* to, int64_t slot, const float* from) const;

  bool keys_;
  ck_dtype dtype_;
  std::byte* data_;
  int64_t head_dim_;
};

extern const ck_layout key_layout, value_layout;

}  // namespace ck::simd
