#include "formats/safetensors_scaled.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <set>

#include <ckernel/levels.h>

#include "support/arithmetic.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

constexpr int64_t run_length = CK_RUN_LENGTH;

/// Of a tensor with a byte for each element.
void read_codes(const StoredTensor& tensor, int64_t first, int64_t count, std::byte* out) {
  tensor.file->read(tensor.offset + first, std::span(out, count));
  tensor.file->check_unchanged();
}

/// A byte for each of eight nibbles.
uint64_t spread_nibbles(uint64_t nibbles) {
  nibbles = (nibbles | nibbles << 16U) & 0x0000FFFF0000FFFFU;
  nibbles = (nibbles | nibbles << 8U) & 0x00FF00FF00FF00FFU;
  return (nibbles | nibbles << 4U) & 0x0F0F0F0F0F0F0F0FU;
}

// Here byte j has values 2j and 2j + 1, and in a block it has j and j + 16. As with fp8 below, the codes are
// read into the end of `out`, and each block overwrites only those that are done.
void assemble_mxfp4(const StoredTensor& codes, const StoredTensor& scales, int64_t first, int64_t count,
                    std::byte* out) {
  constexpr int64_t code_bytes = run_length / 2;
  const int64_t blocks = count / run_length;
  const std::byte* in = out + blocks;
  read_codes(codes, first / 2, count / 2, out + blocks);
  std::array<std::byte, 8192> exponents;
  for (int64_t done = 0; done < blocks; done += std::ssize(exponents)) {
    const int64_t taken = std::min(std::ssize(exponents), blocks - done);
    read_codes(scales, first / run_length + done, taken, exponents.data());
    for (int64_t i = 0; i < taken; ++i, in += code_bytes, out += 1 + code_bytes) {
      std::array<uint32_t, 4> words{};
      std::memcpy(words.data(), in, code_bytes);
      const std::array<uint64_t, 2> paired{spread_nibbles(words[0]) | spread_nibbles(words[2]) << 4U,
                                           spread_nibbles(words[1]) | spread_nibbles(words[3]) << 4U};
      out[0] = exponents[i];
      std::memcpy(out + 1, paired.data(), code_bytes);
    }
  }
}

StoredTensor as_mxfp4(const StoredTensor& codes, const StoredTensor& scales) {
  Shape paired = scales.shape;
  paired.push_back(run_length / 2);
  if (scales.dtype_name != "U8" || scales.shape.size() < 2 || codes.shape != paired) {
    fail("MXFP4 whose blocks {} do not fit its scales, {} {}", describe(codes.shape), scales.dtype_name,
         describe(scales.shape));
  }
  StoredTensor joined{DType::mxfp4, "MXFP4", scales.shape, codes.file};
  joined.shape.back() = element_count(Shape{scales.shape.back(), run_length});
  joined.assemble = [=](int64_t first, int64_t count, std::byte* out) {
    assemble_mxfp4(codes, scales, first, count, out);
  };
  return joined;
}

bool holds_exponents(const StoredTensor& scales) {
  return scales.dtype_name == "F8_E8M0" || scales.dtype_name == "U8";
}

/// Reads scales as they are needed, some at a time.
class ScaleWindow {
 public:
  explicit ScaleWindow(const StoredTensor& scales) : scales_(scales) {}

  float at(int64_t index) {
    if (index < first_ || index >= first_ + count_) move_to(index);
    return values_[index - first_];
  }

 private:
  static constexpr int64_t capacity = 1024;

  void move_to(int64_t index) {
    first_ = index;
    count_ = std::min(capacity, element_count(scales_.shape) - index);
    std::array<std::byte, capacity * sizeof(float)> stored;
    if (holds_exponents(scales_)) {
      read_codes(scales_, first_, count_, stored.data());
      for (int64_t i = 0; i < count_; ++i)
        values_[i] = std::ldexp(1.0F, std::to_integer<int>(stored[i]) - 127);
    } else {
      scales_.read(first_, count_, stored.data());
      convert(*scales_.dtype, stored.data(), DType::fp32, values_.data(), count_);
    }
  }

  const StoredTensor& scales_;
  int64_t first_ = 0;
  int64_t count_ = 0;
  std::array<float, capacity> values_;
};

class Fp8Matrices {
 public:
  Fp8Matrices(StoredTensor codes, StoredTensor scales, const std::function<ScaleBlock()>& stated_block)
      : codes_(std::move(codes)), scales_(std::move(scales)) {
    const Shape& shape = codes_.shape;
    if (shape.size() < 2 || element_count(shape) == 0) fail("F8_E4M3, and no matrix");
    if (!holds_exponents(scales_) && scales_.dtype.value_or(DType::int32) == DType::int32)
      fail("F8_E4M3 with scales of {}, which are not supported", scales_.dtype_name);
    rows_ = shape[shape.size() - 2];
    columns_ = shape.back();
    block_ = {rows_, columns_};
    if (element_count(scales_.shape) == 1) return;

    const Shape stack(shape.begin(), shape.end() - 2);
    Shape grid = scales_.shape;
    if (grid.size() == stack.size() || grid.size() == stack.size() + 1) grid.resize(shape.size(), 1);
    if (grid.size() != shape.size() || !std::equal(stack.begin(), stack.end(), grid.begin())) refuse_scales();
    const int64_t down = grid[stack.size()];
    across_ = grid.back();
    if (down != 1) block_.rows = down == rows_ ? 1 : stated_block().rows;
    if (across_ != 1) block_.columns = stated_block().columns;
    if (down != ceil_div(rows_, block_.rows) || across_ != ceil_div(columns_, block_.columns))
      refuse_scales();
    per_matrix_ = down * across_;
  }

  DType dtype() const {
    return columns_ % run_length == 0 && block_.columns % run_length == 0 ? DType::fp8 : DType::fp32;
  }

  void operator()(int64_t first, int64_t count, std::byte* out) const {
    const bool in_blocks = dtype() == DType::fp8;
    std::byte* in = out + byte_size(dtype(), count) - count;
    read_codes(codes_, first, count, in);
    ScaleWindow window(scales_);
    for (int64_t at = first, taken = 0; at < first + count; at += taken, in += taken) {
      const int64_t row = at / columns_;
      const int64_t column = at % columns_;
      taken = std::min({block_.columns - column % block_.columns, columns_ - column, first + count - at});
      const float scale = window.at(row / rows_ * per_matrix_ + row % rows_ / block_.rows * across_ +
                                    column / block_.columns);
      for (int64_t i = 0; in_blocks && i < taken; i += run_length, out += sizeof scale + run_length) {
        std::memcpy(out, &scale, sizeof scale);
        std::memmove(out + sizeof scale, in + i, run_length);
      }
      for (int64_t i = 0; !in_blocks && i < taken; ++i, out += sizeof(float)) {
        const float value = scale * ck_e4m3_to_fp32(std::to_integer<uint8_t>(in[i]));
        std::memcpy(out, &value, sizeof value);
      }
    }
  }

 private:
  [[noreturn]] void refuse_scales() const {
    fail("F8_E4M3 of shape {}, which its scales of shape {} do not fit", describe(codes_.shape),
         describe(scales_.shape));
  }

  StoredTensor codes_;
  StoredTensor scales_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  ScaleBlock block_;
  /// The scales in a row of blocks, and in a matrix. The latter is 0 where a stack has one in all.
  int64_t across_ = 1;
  int64_t per_matrix_ = 0;
};

/// Empty if it has none. The shards of a table share the table's.
std::string fp8_scales_of(const std::string& name, const ByName<StoredTensor>& tensors) {
  for (const std::string& scales : {name + "_scale_inv", name + "_scale"}) {
    if (tensors.contains(scales)) return scales;
  }
  const size_t shard = name.rfind(".shard_");
  if (shard == std::string::npos) return {};
  const std::string scales = name.substr(0, shard) + ".weight_scale";
  const auto found = tensors.find(scales);
  const bool is_one =
      found != tensors.end() && std::ranges::count(found->second.shape, 1) == std::ssize(found->second.shape);
  return is_one ? scales : "";
}

/// What `join` gives, or else `codes` with the cause.
StoredTensor joined_or_unread(StoredTensor codes, const std::function<StoredTensor()>& join) try {
  return join();
} catch (const Error& error) {
  codes.why_unread = error.what();
  return codes;
}

}  // namespace

void join_scales(ByName<StoredTensor>& tensors, const std::function<ScaleBlock()>& fp8_block) {
  constexpr std::string_view blocks_end = "_blocks";
  ByName<StoredTensor> joined;
  std::set<std::string> taken;
  for (const auto& entry : tensors) {
    const std::string& name = entry.first;
    const StoredTensor& codes = entry.second;
    if (codes.dtype_name == "U8" && name.ends_with(blocks_end)) {
      const std::string stem = name.substr(0, name.size() - blocks_end.size());
      const std::string scales = stem + "_scales";
      if (tensors.contains(stem)) continue;
      joined[stem] = joined_or_unread(codes, [&] {
        if (!tensors.contains(scales)) fail("MXFP4, but its scales '{}' are missing", scales);
        return as_mxfp4(codes, tensors.at(scales));
      });
      taken.insert({name, scales});
    } else if (codes.dtype_name == "F8_E4M3") {
      const std::string scales = fp8_scales_of(name, tensors);
      joined[name] = joined_or_unread(codes, [&] {
        if (scales.empty()) fail("F8_E4M3, but its scales '{}_scale_inv' are missing", name);
        const Fp8Matrices matrices(codes, tensors.at(scales), fp8_block);
        return StoredTensor{matrices.dtype(), codes.dtype_name, codes.shape, codes.file, 0, matrices};
      });
      const std::string module = name.substr(0, name.rfind('.'));
      taken.insert({name, name + "_activation_scale", module + ".activation_scale", module + ".input_scale"});
      if (!scales.empty()) taken.insert(scales);
    }
  }
  for (const std::string& name : taken) tensors.erase(name);
  tensors.merge(joined);
}

}  // namespace ck
