// The layout of the KV cache, which lets both of attention's products run on the microkernel.
// The keys of a head are panels of slots, [slots / panel_width, head_dim, panel_width]. Its values
// are panels of columns, block by block: [slots / key_block, head_dim / panel_width, key_block, panel_width].
#pragma once

#include "simd/attention/softmax.hpp"
#include "simd/products/panels.hpp"

namespace ck::simd {

class KvCache {
 public:
  KvCache(ck_dtype dtype, void* data, int64_t slots, int64_t head_dim)
      : dtype_(dtype),
        data_(static_cast<std::byte*>(data)),
        slots_(round_up(slots, key_block)),
        head_dim_(head_dim) {}
  explicit KvCache(const ck_tensor* tensor)
      : KvCache(tensor->dtype, tensor->data, tensor->shape[1], tensor->shape[2]) {}

  ck_dtype dtype() const { return dtype_; }
  int64_t key_panel_bytes() const { return bytes(head_dim_ * panel_width); }
  int64_t value_panel_bytes() const { return bytes(key_block * panel_width); }
  int64_t key_block_bytes() const { return bytes(key_block * head_dim_); }
  int64_t value_block_bytes() const { return ceil_div(head_dim_, panel_width) * value_panel_bytes(); }
  int64_t key_head_bytes() const { return bytes(slots_ * head_dim_); }
  int64_t value_head_bytes() const { return bytes(slots_ * round_up(head_dim_, panel_width)); }

  /// The slot's first element.
  std::byte* key(int64_t head, int64_t slot) const {
    return data_ + head * key_head_bytes() + slot / panel_width * key_panel_bytes() +
           bytes(slot % panel_width);
  }
  std::byte* value(int64_t head, int64_t slot) const {
    return data_ + head * value_head_bytes() + slot / key_block * value_block_bytes() +
           bytes(slot % key_block * panel_width);
  }

  void store_key(int64_t head, int64_t slot, const float* from) const;
  void store_value(int64_t head, int64_t slot, const float* from) const;

 private:
  int64_t bytes(int64_t elements) const { return elements * element_bytes(dtype_); }

  ck_dtype dtype_;
  std::byte* data_;
  int64_t slots_;
  int64_t head_dim_;
};

extern const ck_layout key_layout, value_layout;

}  // namespace ck::simd
