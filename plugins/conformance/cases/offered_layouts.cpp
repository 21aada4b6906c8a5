#include "conformance/cases/offered_layouts.hpp"

#include <cstring>

#include <ckernel/blocks.h>
#include <ckernel/layouts.h>

#include "ops/abi_node.hpp"
#include "support/arithmetic.hpp"

namespace ck::conformance {
namespace {

uint64_t documented_format(const ck_tensor* tensor) {
  if (tensor->rank != 2) return CK_FORMAT_PRIVATE;
  switch (tensor->dtype) {
    case CK_FP32:
    case CK_FP16:
      return CK_FORMAT_PANELS;
    case CK_BF16:
      return CK_FORMAT_BF16_PANELS;
    case CK_Q8_0:
      return CK_FORMAT_Q8_0_PANELS;
    case CK_Q4_0:
      return CK_FORMAT_Q4_0_PANELS;
    default:
      return CK_FORMAT_PRIVATE;
  }
}

void pack_float_panel(const ck_tensor* band, int64_t width, uint8_t* panel) {
  const int64_t depth = band->shape[1];
  const int64_t size = ck_block_bytes(band->dtype);
  const int64_t half = width / 2;
  for (int64_t r = 0; r < band->shape[0]; ++r) {
    const int64_t place = band->dtype == CK_BF16 ? r % half * 2 + r / half : r;
    const uint8_t* row = static_cast<const uint8_t*>(band->data) + r * depth * size;
    for (int64_t c = 0; c < depth; ++c) std::memcpy(panel + (c * width + place) * size, row + c * size, size);
  }
}

void pack_block_panel(const ck_tensor* band, int64_t width, uint8_t* panel) {
  const int64_t runs = band->shape[1] / CK_RUN_LENGTH;
  const int lines = band->dtype == CK_Q8_0 ? 8 : 4;
  for (int64_t index = 0; index < band->shape[0] * runs; ++index) {
    ck_quant_run run;
    ck_read_run(band->dtype, band->data, index, &run);
    const int64_t r = index / runs;
    uint8_t* const block = panel + index % runs * ck_block_bytes(band->dtype) * width;
    std::memcpy(block + 2 * r, &run.d, sizeof run.d);
    for (int c = 0; c < CK_RUN_LENGTH; ++c) {
      uint8_t& byte = block[2 * width + c / 4 % lines * 4 * width + 4 * r + c % 4];
      byte = static_cast<uint8_t>(byte | run.codes[c] << (c / 4 / lines * 4));
    }
  }
}

template <int64_t Width>
constexpr ck_layout documented_panels{
    .struct_size = sizeof(ck_layout),
    .name = "offered panels",
    .bytes = [](const ck_tensor* matrix) -> size_t {
      return byte_size(static_cast<DType>(matrix->dtype),
                       round_up(matrix->shape[0], Width) * matrix->shape[1]);
    },
    .band_rows = Width,
    .pack =
        [](const ck_tensor* band, void* panel) {
          const auto pack = ck_block_elements(band->dtype) == 1 ? pack_float_panel : pack_block_panel;
          pack(band, Width, static_cast<uint8_t*>(panel));
        },
    .format = documented_format};

// Nothing is ever packed in these two. They bear a built-in layout's name, which a kernel must not go by.
template <uint64_t Format>
constexpr ck_layout unreadable_panels{.struct_size = sizeof(ck_layout),
                                      .name = "panels",
                                      .bytes = [](const ck_tensor* /*tensor*/) -> size_t { return 1; },
                                      .band_rows = 16,
                                      .pack = [](const ck_tensor* /*band*/, void* /*packed*/) {},
                                      .format = [](const ck_tensor* /*tensor*/) { return Format; }};
constexpr const ck_layout* private_panels = &unreadable_panels<CK_FORMAT_PRIVATE>;
constexpr const ck_layout* future_panels = &unreadable_panels<1'000'000>;

}  // namespace

std::string_view name_of(Offered offered) {
  constexpr std::array names{"row-major", "panels4", "panels8", "panels16", "panels32", "unknown"};
  return names.at(static_cast<size_t>(offered));
}

const ck_layout* layout_for(const Operand& operand, Offered offered) {
  if (offered == Offered::row_major || !operand.is_constant() || operand.shape.size() < 2) return nullptr;
  if (offered == Offered::unknown) return future_panels;
  const ck_tensor tensor = to_abi(operand);
  if (documented_format(&tensor) == CK_FORMAT_PRIVATE) return private_panels;
  constexpr std::array panels{&documented_panels<4>, &documented_panels<8>, &documented_panels<16>,
                              &documented_panels<32>};
  return panels.at(static_cast<size_t>(offered) - static_cast<size_t>(Offered::panels4));
}

std::vector<const ck_layout*> layouts_for(const OpInstance& op, Offered offered) {
  std::vector<const ck_layout*> layouts;
  layouts.reserve(op.operands.size());
  for (const std::optional<Operand>& operand : op.operands)
    layouts.push_back(operand ? layout_for(*operand, offered) : nullptr);
  return layouts;
}

bool is_unknowable(const ck_layout* layout) { return layout == private_panels || layout == future_panels; }

}  // namespace ck::conformance
