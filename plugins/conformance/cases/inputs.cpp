#include "conformance/cases/inputs.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include <ckernel/levels.h>

#include "ir/random_blocks.hpp"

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
  if (arg == rules.negative) {
    for (double& value : values) value = -std::exp2(4 * value - 3);
  }
  // A kernel may skip what a zero cancels, so a NaN must not meet one.
  if (arg == rules.sparse && data != Data::nan) clear_runs(values, random);
  return values;
}

// The largest codes throughout are what would overflow a sum in 16 bits. Tables have theirs elsewhere.
std::byte extreme_byte(DType dtype, Random& random) {
  constexpr std::array in_tables{std::byte{0xFF}, std::byte{0x77}, std::byte{0}};
  if (dtype == DType::q8_0) return std::byte{0x7F};
  const bool is_linear = (bit(dtype) & CK_QUANTIZED_DTYPES) != 0 || traits_of(dtype).block.minimum_at;
  return is_linear ? std::byte{0xFF} : random.pick(in_tables);
}

// The factor of the minimums that all but cancels the weights of a block whose codes are all the same.
float cancelling_minimum(DType dtype, std::byte* block, float scale) {
  const auto first_weight = [&](float with_scale, float with_minimum) {
    std::array<float, CK_RUN_LENGTH> weights{};
    set_block_factors(dtype, block, with_scale, with_minimum);
    ck_decode_run(static_cast<ck_dtype>(dtype), block, 0, weights.data());
    return weights[0];
  };
  return -scale * first_weight(1, 0) / first_weight(0, 1);
}

// It is measured on a sample that is larger than most cases.
float scale_for_unit_deviation(DType dtype) {
  static std::map<DType, float> scales;
  if (!scales.contains(dtype)) scales[dtype] = RandomBlocks(dtype, 1).scale();
  return scales[dtype];
}

// Random bytes, with factors that make weights of the usual size.
std::vector<std::byte> random_blocks(const Operand& matrix, Random& random) {
  const BlockFormat& format = traits_of(matrix.dtype).block;
  const float spread =
      scale_for_unit_deviation(matrix.dtype) / std::sqrt(static_cast<float>(matrix.shape.back()));
  constexpr float minimum_per_scale = 8;
  std::vector<std::byte> bytes(matrix.bytes());
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.below(256));
  for (size_t at = 0; at < bytes.size(); at += format.bytes) {
    std::byte* const block = &bytes[at];
    const bool extreme = random.one_in(16);
    if (extreme) std::fill_n(block, format.bytes, extreme_byte(matrix.dtype, random));
    const float scale = random.one_in(32) ? 0 : random.real() * spread;
    const bool cancels = extreme && format.minimum_at && random.one_in(2);
    const float minimum =
        cancels ? cancelling_minimum(matrix.dtype, block, scale) : random.real() * spread * minimum_per_scale;
    set_block_factors(matrix.dtype, block, scale, minimum);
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
