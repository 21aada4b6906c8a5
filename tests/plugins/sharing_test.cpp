// Layouts that kernels of different backends share: <ckernel/layouts.h>.
#include <array>
#include <cstring>
#include <random>

#include <ckernel/layouts.h>
#include <ckernel/ops.h>

#include "conformance/conformance.hpp"
#include "helpers/testing.hpp"
#include "host/cpu.hpp"
#include "ops/abi_node.hpp"
#include "plan/kernel_choice.hpp"

namespace ck::test {
namespace {

using conformance::Offered;

OpInstance linear_with(const OpRegistry& ops, DType dtype, int64_t rows, int64_t outputs, int64_t depth) {
  const OpSpec& spec = ops.at("linear");
  std::vector<std::optional<Operand>> operands{Operand{"x", Role::input, DType::fp32, {rows, depth}},
                                               Operand{"w", Role::weight, dtype, {outputs, depth}},
                                               Operand{"y", Role::output, DType::fp32, {rows, outputs}}};
  operands.resize(spec.args.size());
  return instantiate(spec, std::move(operands), {});
}

std::vector<uint8_t> packed_in(const ck_layout& layout, const Operand& weight, std::span<uint8_t> bytes) {
  std::vector<uint8_t> packed(stored_bytes(weight, &layout));
  const int64_t rows = weight.shape[0];
  Operand band = weight;
  for (int64_t first = 0, offset = 0; first < rows; first += layout.band_rows) {
    band.shape[0] = std::min(layout.band_rows, rows - first);
    const ck_tensor tensor = to_abi(band, &bytes[first * (weight.bytes() / rows)]);
    // Packers may count on the host's alignment.
    struct alignas(64) Line {
      std::array<uint8_t, 64> bytes;
    };
    const int64_t size = stored_bytes(band, &layout);
    std::vector<Line> panel(size / sizeof(Line) + 1);
    layout.pack(&tensor, panel.data());
    std::memcpy(&packed.at(offset), panel.data(), size);
    offset += size;
  }
  return packed;
}

const ck_layout* documented_layout(const Operand& weight, int64_t band_rows) {
  for (const Offered offered : conformance::packed_offers) {
    const ck_layout* layout = conformance::layout_for(weight, offered);
    if (layout->band_rows == band_rows) return layout;
  }
  return nullptr;
}

BOOST_AUTO_TEST_CASE(the_built_in_packers_do_what_their_formats_say) {
  const OpRegistry ops;
  std::minstd_rand random(1);
  for (const BackendFile& file : discover_backends(detect_host())) {
    if (!file.problem.empty() || file.backend->priority() == 0) continue;
    const KernelTable kernels(select_backends(file.backend->name, true));
    int compared = 0;
    bool is_whole = false;
    for (const DType dtype : dtypes_in(ops.at("linear").args[CK_LINEAR_WEIGHT].dtypes)) {
      for (int trial = 0; trial < 8; ++trial) {
        const auto up_to = [&](uint32_t most) { return static_cast<int64_t>(1 + random() % most); };
        const int64_t depth = is_quantized(dtype) ? block_elements(dtype) * up_to(5) : up_to(150);
        const OpInstance op = linear_with(ops, dtype, trial % 2 == 0 ? 1 : 64, up_to(70), depth);
        const Operand& weight = *op.operands[CK_LINEAR_WEIGHT];
        const KernelChoice choice = kernels.choose(op, {});
        if (!choice.chosen) continue;  // Some emulations have only one instruction's kernels.
        is_whole = is_whole || dtype == DType::fp32;
        const ck_layout* real = choice.plan.layouts.at(CK_LINEAR_WEIGHT);
        const ck_tensor tensor = to_abi(weight);
        if (real == nullptr || ck_format_of(real, &tensor) == CK_FORMAT_PRIVATE) continue;

        BOOST_TEST_CONTEXT(file.backend->name << " " << name_of(dtype) << " " << describe(weight.shape)) {
          const ck_layout* documented = documented_layout(weight, real->band_rows);
          BOOST_TEST_REQUIRE(documented != nullptr, "conformance offers no panels of this width");
          BOOST_TEST_REQUIRE(ck_format_of(real, &tensor) == ck_format_of(documented, &tensor));
          std::vector<uint8_t> bytes(weight.bytes());
          for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random() >> 8);
          BOOST_TEST((packed_in(*real, weight, bytes) == packed_in(*documented, weight, bytes)));
        }
        ++compared;
      }
    }
    BOOST_TEST((compared > 0 || !is_whole), file.backend->name << " shares no layout");
  }
}

/// What the kernel below makes sure of before it takes an offer.
struct Checks {
  bool format = true;
  bool width = true;
} sharer_checks;

constexpr int64_t sharer_width = 16;

const char* plan_sharer(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const ck_layout* offered = ck_offered_layout(plan, CK_LINEAR_WEIGHT);
  if (offered == nullptr) return "it needs panels";
  if (sharer_checks.format && ck_format_of(offered, node->args[CK_LINEAR_WEIGHT]) != CK_FORMAT_PANELS)
    return "another format";
  if (sharer_checks.width && offered->band_rows != sharer_width) return "another width";
  plan->layouts[CK_LINEAR_WEIGHT] = offered;
  return nullptr;
}

void run_sharer(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t depth = args[CK_LINEAR_WEIGHT]->shape[1];
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* input = static_cast<const float*>(args[CK_LINEAR_INPUT]->data) + t * depth;
    for (int64_t n = call->begin[1]; n < call->end[1]; ++n) {
      const int64_t r = n % sharer_width;
      const float* panel = static_cast<const float*>(args[CK_LINEAR_WEIGHT]->data) + (n - r) * depth;
      float sum = 0;
      for (int64_t c = 0; c < depth; ++c) sum += input[c] * panel[c * sharer_width + r];
      static_cast<float*>(args[CK_LINEAR_OUT]->data)[t * call->node->loops[1] + n] = sum;
    }
  }
}

constexpr std::array sharer_dtypes{bit(DType::fp32), bit(DType::fp32), bit(DType::fp32)};
constexpr ck_kernel sharer{.struct_size = sizeof(ck_kernel),
                           .name = "sharer",
                           .op = "linear",
                           .dtypes = sharer_dtypes.data(),
                           .arg_count = sharer_dtypes.size(),
                           .plan = plan_sharer,
                           .run = run_sharer,
                           .flags = CK_KERNEL_SHARES_LAYOUTS};

conformance::KernelReport conformance_with(Checks checks) {
  sharer_checks = checks;
  const auto reports = conformance::check_backend({.name = "plugin", .kernels = {sharer}}, OpRegistry(),
                                                  detect_host(), {.suite = conformance::Suite::small});
  sharer_checks = {};
  return reports.at(0);
}

BOOST_AUTO_TEST_CASE(conformance_offers_other_widths_and_unknown_formats) {
  const conformance::KernelReport careful = conformance_with({});
  BOOST_TEST(careful.passed > 0);
  BOOST_TEST(careful.failures.empty());
  BOOST_TEST(contains(conformance_with({.width = false}).failures.at(0).case_name, "offered=panels4"));
  const conformance::Failure blind = conformance_with({.format = false}).failures.at(0);
  BOOST_TEST(contains(blind.case_name, "offered=unknown"));
  BOOST_TEST(contains(blind.cause, "whose format it cannot know"));
}

template <Offered Layout>
constexpr ck_kernel packer(int64_t priority) {
  ck_kernel kernel = sharer;
  kernel.priority = priority;
  kernel.flags = 0;
  kernel.plan = [](const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) -> const char* {
    if (node->loops[0] > 1 && Layout == Offered::panels8) return "too many rows";
    plan->layouts[CK_LINEAR_WEIGHT] =
        conformance::layout_for({"w", Role::weight, DType::fp32, {1, 1}}, Layout);
    return nullptr;
  };
  return kernel;
}

BOOST_AUTO_TEST_CASE(the_offer_is_from_the_next_kernel_of_another_backend_that_takes_the_node) {
  const auto plugin =
      std::make_shared<Backend>(Backend{.name = "plugin", .kernels = {sharer, packer<Offered::panels4>(-1)}});
  const auto other = std::make_shared<Backend>(
      Backend{.name = "other", .kernels = {packer<Offered::panels8>(2), packer<Offered::panels16>(1)}});
  const KernelTable kernels({detect_host(), {plugin, other}, plugin});
  const OpRegistry ops;
  const KernelChoice shared = kernels.choose(linear_with(ops, DType::fp32, 2, 5, 7), {});
  BOOST_TEST(shared.declined.empty());
  BOOST_TEST(shared.plan.layouts[CK_LINEAR_WEIGHT]->band_rows == 16);
  BOOST_TEST(kernels.choose(linear_with(ops, DType::fp32, 1, 5, 7), {}).declined.at(0) ==
             "plugin.sharer: another width");
}

BOOST_AUTO_TEST_CASE(the_structs_of_abi_1_0_offer_nothing) {
  const Operand weight{"w", Role::weight, DType::fp32, {1, 1}};
  const ck_tensor tensor = to_abi(weight);
  ck_layout layout = *conformance::layout_for(weight, Offered::panels8);
  const ck_layout* const offered = &layout;
  ck_kernel_plan plan{.struct_size = sizeof plan, .offered_layouts = &offered};
  BOOST_TEST(ck_format_of(ck_offered_layout(&plan, 0), &tensor) == CK_FORMAT_PANELS);
  layout.struct_size = offsetof(ck_layout, format);
  BOOST_TEST(ck_format_of(&layout, &tensor) == CK_FORMAT_PRIVATE);
  plan.struct_size = offsetof(ck_kernel_plan, offered_layouts);
  BOOST_TEST(ck_offered_layout(&plan, 0) == nullptr);
}

}  // namespace
}  // namespace ck::test
