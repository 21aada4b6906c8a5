// Faults that kernels with state for each sequence are prone to. Conformance must catch each.
#include <algorithm>
#include <array>
#include <cmath>

#include "conformance/conformance.hpp"
#include "helpers/testing.hpp"
#include "host/discovery.hpp"
#include "sdk/recurrent.hpp"

namespace ck::test::recurrent {
namespace {

enum class Slip { none, one_slot, no_restart, narrow_state, last_row_differs, neighbours_matter };

Slip slip = Slip::none;
const ck_kernel* sound_kernel = nullptr;

void run_with_slip(const ck_call* call) {
  std::array<const ck_tensor*, sdk::takes_recurrent.size()> args{};
  std::copy_n(call->node->args, args.size(), args.begin());
  const sdk::SequenceRows step(call->node);
  std::array<int32_t, 1024> ones{};
  ones.fill(1);
  ck_tensor positions = *args[CK_RECURRENT_POSITIONS];
  positions.data = ones.data();
  if (slip == Slip::no_restart) args[CK_RECURRENT_POSITIONS] = &positions;
  if (slip == Slip::one_slot) args[CK_RECURRENT_SEQUENCES] = nullptr;
  ck_node node = *call->node;
  node.args = args.data();
  ck_call misled = *call;
  misled.node = &node;
  sound_kernel->run(&misled);

  float& kept = *sdk::row(args[CK_RECURRENT_STATE]);
  if (slip == Slip::narrow_state) kept = ck_fp16_to_fp32(ck_fp32_to_fp16(kept));
  // One step of the last bit is within every bound, so only the comparison of bits can find these.
  const bool mixed = step.slot(0) != step.slot(step.rows - 1);
  if (call->begin[0] == 0 && (slip == Slip::last_row_differs || (slip == Slip::neighbours_matter && mixed))) {
    float& result = *sdk::row(args[CK_RECURRENT_OUT], slip == Slip::last_row_differs ? step.rows - 1 : 0);
    result = std::nextafter(result, 0.0F);
  }
}

std::string verdict_on(std::string_view op, Slip planted_slip) {
  static const BackendSet set = select_backends("scalar", true);
  slip = planted_slip;
  sound_kernel = &*std::ranges::find(set.preferred->kernels, op, &ck_kernel::op);
  ck_kernel kernel = *sound_kernel;
  kernel.run = run_with_slip;
  const conformance::KernelReport report =
      conformance::check_backend({.name = "planted", .kernels = {kernel}}, OpRegistry(), set.host,
                                 {.suite = conformance::Suite::small})
          .at(0);
  return report.failures.empty() ? "passed" : report.failures.front().cause;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(recurrent_faults)

BOOST_AUTO_TEST_CASE(wrong_state_and_bits_that_depend_on_the_step_are_caught) {
  for (const char* op : {"causal_conv", "gated_delta", "mamba2_scan"}) {
    BOOST_TEST(verdict_on(op, Slip::none) == "passed", op);
    for (const Slip each : {Slip::one_slot, Slip::no_restart, Slip::narrow_state})
      BOOST_TEST(contains(verdict_on(op, each), "; expected"), op << " " << static_cast<int>(each));
    for (const Slip each : {Slip::last_row_differs, Slip::neighbours_matter})
      BOOST_TEST(contains(verdict_on(op, each), "not batch-invariant"), op << " " << static_cast<int>(each));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test::recurrent
