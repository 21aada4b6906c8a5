#include "conformance/cases/inputs.hpp"

#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include <ckernel/blocks.h>

namespace ck::conformance {
namespace {

// Without an axis to index they are positions, which reach far beyond what 16 bits can tell apart.
Values random_indices(const OpInstance& op, size_t arg, Random& random) {
  const char axis = op.spec->args[arg].indexes;
  Values indices(element_count(op.operands[arg]->shape));
  for (double& index : indices) {
    const int64_t end = axis == 0 ? int64_t{1} << random.below(19) : op.extents.at(axis);
    index = static_cast<double>(random.one_in(4) ? random.below(2) * (end - 1) : random.below(end));
  }
  return indices;
}

float shaped(float value, Data data, Random& random) {
  switch (data) {
    case Data::large:
      return value * 40;
    case Data::tiny:
      return random.one_in(8) ? value * 0x1p-130F * static_cast<float>(random.below(2)) : value / 512;
    case Data::offset:
      return value + 300;
    default:
      return value;
  }
}

// Only such a value tells ties-to-even from other ways of rounding.
float halfway_between_bf16(float value) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) & 0xFFFF0000U) | 0x8000U);
}

// Bochs rounds ties to fp16 wrongly, and would fail a kernel that is right on a CPU.
float off_any_fp16_tie(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return (bits & 0x1FFFU) == 0x1000U ? std::bit_cast<float>(bits + 1) : value;
}

Values random_reals(const OpInstance& op, size_t arg, Data data, Random& random) {
  const Shape& shape = op.operands[arg]->shape;
  // Sums over a matrix's rows then land where activation functions bend.
  const bool is_matrix = shape.size() > 1 && is_weight(*op.spec, op.spec->args[arg]);
  const float scale = is_matrix ? 1 / std::sqrt(static_cast<float>(shape.back())) : 1;
  Values values(element_count(shape));
  for (double& slot : values) {
    const float value = shaped(random.real() * scale, data, random);
    slot = random.one_in(16) ? halfway_between_bf16(value) : off_any_fp16_tie(value);
  }
  // A rounding that forgets NaN carries out of this payload.
  if (data == Data::nan) values[random.below(std::ssize(values))] = std::bit_cast<float>(0x7FFFFFFFU);
  return values;
}

// In runs of any length, as the tokens of prompts have no share in a loss.
void clear_runs(Values& values, Random& random) {
  for (int64_t at = 0, end = 0; at < std::ssize(values); at = end) {
    end = std::min(std::ssize(values), at + 1 + random.below(int64_t{1} << random.below(8)));
    if (random.one_in(3)) std::fill(values.begin() + at, values.begin() + end, 0);
  }
}

Values real_input(const CaseNode& node, size_t arg, Data data, bool is_first, Random& random) {
  if (node.spoils) {
    Values spoilt(element_count(node.op.operands[arg]->shape), std::numeric_limits<double>::quiet_NaN());
    return spoilt;
  }
  const InputRules& rules = node.rules;
  const bool takes_data = data == Data::nan || !rules.stressed ? is_first : arg == rules.stressed;
  Values values = random_reals(node.op, arg, takes_data ? data : Data::plain, random);
  // A kernel may skip what a zero cancels, so a NaN must not meet one.
  if (arg == rules.sparse && data != Data::nan) clear_runs(values, random);
  return values;
}

// Any bytes are a valid block once its fp16 fields are finite. These make weights of the usual size.
std::vector<std::byte> random_blocks(const Operand& matrix, Random& random) {
  const auto dtype = static_cast<ck_dtype>(matrix.dtype);
  const BlockFormat& format = traits_of(matrix.dtype).block;
  const float sub_scale = format.elements == CK_RUN_LENGTH ? 1 : 48;
  const float spread = 2 / std::sqrt(static_cast<float>(matrix.shape.back())) / sub_scale;
  const auto middle_code = static_cast<float>(1 << (ck_code_bits(dtype) - 1));
  std::vector<std::byte> bytes(matrix.bytes());
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.below(256));
  const auto put = [&](size_t offset, float value) {
    const uint16_t half = ck_fp32_to_fp16(value);
    std::memcpy(&bytes[offset], &half, sizeof half);
  };
  const size_t block_bytes = format.bytes;
  for (size_t block = 0; block < bytes.size(); block += block_bytes) {
    // The largest codes throughout are what would overflow a sum in 16 bits.
    const bool extreme = random.one_in(16);
    if (extreme)
      std::fill_n(&bytes[block], block_bytes, ck_code_bits(dtype) == 8 ? std::byte{0x7F} : std::byte{0xFF});
    const float scale = random.one_in(32) ? 0 : random.real() * spread / middle_code;
    put(block + format.scale_at, scale);
    if (!format.minimum_at) continue;
    // Some of those blocks get the minimum that all but cancels their weights. Blocks of 32 add theirs.
    const float cancelling = (sub_scale == 1 ? -scale : scale) * (2 * middle_code - 1);
    put(block + *format.minimum_at, extreme && random.one_in(2) ? cancelling : random.real() * spread);
  }
  return bytes;
}

}  // namespace

Inputs make_inputs(const CaseNode& node, Data data, Random& random) {
  const OpInstance& op = node.op;
  Inputs inputs(op.operands.size());
  bool is_first = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!op.operands[i] || op.spec->args[i].direction != Direction::in) continue;
    const DType dtype = op.operands[i]->dtype;
    if (is_quantized(dtype)) {
      inputs[i] = random_blocks(*op.operands[i], random);
    } else if (dtype != DType::int32) {
      inputs[i] = encode(dtype, real_input(node, i, data, std::exchange(is_first, false), random));
    } else if (const auto own = node.other_indices.find(op.spec->args[i].name);
               own != node.other_indices.end()) {
      inputs[i] = encode(dtype, Values(own->second.begin(), own->second.end()));
    } else if (node.indices.empty()) {
      inputs[i] = encode(dtype, random_indices(op, i, random));
    } else {
      inputs[i] = encode(dtype, Values(node.indices.begin(), node.indices.end()));
    }
  }
  return inputs;
}

}  // namespace ck::conformance
