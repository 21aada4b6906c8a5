// Conformance must catch each fault planted here, and pass the same kernels without it.
#include <array>
#include <cmath>
#include <cstdlib>

#include <ckernel/blocks.h>
#include <ckernel/ops.h>

#include "conformance/conformance.hpp"
#include "helpers/testing.hpp"
#include "host/discovery.hpp"

namespace ck::test {
namespace {

using conformance::KernelReport;

enum class Fault {
  none,
  rounds_input,
  flushes_subnormals,
  rounds_minimums,
  wrong_tail,
  over_read,
  under_read,
  over_write,
  truncates_input,
  rounds_ties_up,
  rounds_input_unlicensed,
  truncates_weights,
  truncates_output,
  loses_nan,
  unwritten_output,
  accumulates,
  writes_input,
  ignores_range,
  order_follows_cut,
  dirty_workspace,
  small_workspace,
  allocates,
  aborts,
  exits,
  plan_crashes,
  plan_malformed,
  declines_all,
  pack_overruns,
  wrong_when_blocked,
  wrong_past_max_block,
  wide_window,
  sees_next_slot,
  order_follows_rows,
  declines_one_row,
};

Fault planted = Fault::none;
bool entered = false;

constexpr int64_t tile = 24;
constexpr int64_t max_block = 10 * tile;
constexpr ck_dtype_set fp32 = CK_DTYPE_BIT(CK_FP32);
constexpr ck_dtype_set bf16 = CK_DTYPE_BIT(CK_BF16);

size_t copy_bytes(const ck_tensor* tensor) {
  return byte_size(static_cast<DType>(tensor->dtype), tensor->shape[0] * tensor->shape[1]);
}

void pack_copy(const ck_tensor* band, void* packed) {
  std::memcpy(packed, band->data, copy_bytes(band));
  if (planted == Fault::pack_overruns) static_cast<char*>(packed)[copy_bytes(band)] = 0;
}

constexpr ck_layout copy_layout{sizeof(ck_layout), "copy", copy_bytes, 32, pack_copy};

const char* plan_linear(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  if (planted == Fault::plan_crashes) __builtin_trap();
  if (planted == Fault::declines_all) return "never";
  if (planted == Fault::declines_one_row && node->loops[0] == 1) return "too few";
  if ((node->args[CK_LINEAR_WEIGHT]->flags & CK_TENSOR_CONSTANT) != 0)
    plan->layouts[CK_LINEAR_WEIGHT] = &copy_layout;
  const int64_t depth = node->args[CK_LINEAR_INPUT]->shape[1];
  plan->tiles[1] = planted == Fault::plan_malformed ? 0 : tile;
  plan->max_blocks[1] = max_block;
  plan->workspace_bytes = (planted == Fault::small_workspace ? depth - 1 : depth) * sizeof(float);
  plan->params[0] = depth * 128 > host->l2_bytes && host->l2_bytes < (64 << 10) ? 1 : 0;
  return nullptr;
}

float narrowed(float x, ck_dtype weights) {
  const uint32_t bits = ck_fp32_to_bits(x);
  const bool licensed = weights == CK_BF16;
  if (planted == Fault::loses_nan && std::isnan(x)) return 0;
  if (planted == Fault::flushes_subnormals && std::fpclassify(x) == FP_SUBNORMAL) return 0;
  if (planted == Fault::truncates_input && licensed) return ck_bf16_to_fp32(bits >> 16);
  if (planted == Fault::rounds_ties_up && licensed && !std::isnan(x))
    return ck_bf16_to_fp32((bits + 0x8000) >> 16);
  const bool rounds =
      planted == Fault::rounds_input_unlicensed || (planted == Fault::rounds_input && licensed);
  return rounds ? ck_bf16_to_fp32(ck_fp32_to_bf16(x)) : x;
}

float dot(const ck_call* call, const float* row, int64_t n) {
  const ck_tensor* weight = call->node->args[CK_LINEAR_WEIGHT];
  const int64_t depth = weight->shape[1];
  const bool backwards = (planted == Fault::order_follows_cut && call->begin[0] > 0) ||
                         (planted == Fault::order_follows_rows && call->node->loops[0] > 4);
  float sum = 0;
  for (int64_t i = 0; i < depth; ++i) {
    const int64_t k = backwards ? depth - 1 - i : i;
    sum += row[k] * (weight->dtype == CK_FP32
                         ? static_cast<const float*>(weight->data)[n * depth + k]
                         : ck_bf16_to_fp32(static_cast<const uint16_t*>(weight->data)[n * depth + k]));
  }
  const bool wrong = (planted == Fault::wrong_tail && n % tile == tile - 2 && n + 1 == weight->shape[0]) ||
                     (planted == Fault::wrong_when_blocked && call->params[0] == 1) ||
                     (planted == Fault::wrong_past_max_block && n >= max_block);
  return wrong ? sum * 1.001F : sum;
}

// The faults that leave the results as they are.
void misbehave(float* input, int64_t elements, float* out) {
  if (!entered || planted == Fault::aborts) std::abort();
  if (planted == Fault::exits) _Exit(0);
  [[maybe_unused]] volatile float seen = 0;
  if (planted == Fault::over_read) seen = input[elements];
  if (planted == Fault::under_read) seen = input[-1];
  if (planted == Fault::writes_input) *static_cast<volatile float*>(input) = input[0];
  if (planted == Fault::over_write) out[-1] = 0;
  if (planted == Fault::allocates) {
    void* volatile memory = std::malloc(8);
    std::free(memory);
  }
}

void run_linear(const ck_call* call) {
  const auto* args = call->node->args;
  auto* input = static_cast<float*>(args[CK_LINEAR_INPUT]->data);
  auto* out = static_cast<float*>(args[CK_LINEAR_OUT]->data);
  auto* row = static_cast<float*>(call->workspace);
  const int64_t depth = args[CK_LINEAR_INPUT]->shape[1];
  const int64_t columns = call->node->loops[1];
  misbehave(input, call->node->loops[0] * depth, out);

  const float start = planted == Fault::dirty_workspace ? 0 * row[0] : 0;
  for (int64_t t = planted == Fault::ignores_range ? 0 : call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t k = 0; k < depth; ++k)
      row[k] = narrowed(input[t * depth + k], args[CK_LINEAR_WEIGHT]->dtype);
    for (int64_t n = call->begin[1]; n < call->end[1]; ++n) {
      if (planted == Fault::unwritten_output && n == tile && n + 1 == columns) continue;
      float& slot = out[t * columns + n];
      slot = (planted == Fault::accumulates ? slot : start) + dot(call, row, n);
    }
  }
}

constexpr std::array linear_dtypes{fp32, fp32 | bf16, fp32};
constexpr ck_kernel linear{.struct_size = sizeof(ck_kernel),
                           .name = "linear",
                           .op = "linear",
                           .dtypes = linear_dtypes.data(),
                           .arg_count = linear_dtypes.size(),
                           .plan = plan_linear,
                           .run = run_linear,
                           .enter = [](const ck_node* /*node*/) { entered = true; },
                           .leave = [] { entered = false; }};

// Sums the scaled codes and the minimums apart.
void run_quantized(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* weight = args[CK_LINEAR_WEIGHT];
  const int64_t runs = weight->shape[1] / CK_RUN_LENGTH;
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t n = call->begin[1]; n < call->end[1]; ++n) {
      const float* x = static_cast<const float*>(args[CK_LINEAR_INPUT]->data) + t * weight->shape[1];
      float codes = 0;
      float minimums = 0;
      for (int64_t index = n * runs; index < (n + 1) * runs; ++index) {
        ck_quant_run run;
        ck_read_run(weight->dtype, weight->data, index, &run);
        for (const uint8_t code : run.codes) {
          codes += *x * (ck_run_scale(&run, 0) * static_cast<float>(code));
          minimums += *x++ * ck_run_minimum(&run);
        }
      }
      if (planted == Fault::rounds_minimums) minimums = ck_fp16_to_fp32(ck_fp32_to_fp16(minimums));
      static_cast<float*>(args[CK_LINEAR_OUT]->data)[t * call->node->loops[1] + n] = codes - minimums;
    }
  }
}

constexpr std::array quantized_dtypes{fp32, CK_DTYPE_BIT(CK_Q4_1) | CK_DTYPE_BIT(CK_Q5_K), fp32};
constexpr ck_kernel quantized{.struct_size = sizeof(ck_kernel),
                              .name = "quantized",
                              .op = "linear",
                              .dtypes = quantized_dtypes.data(),
                              .arg_count = quantized_dtypes.size(),
                              .run = run_quantized};

// Multiplies in bf16.
void run_dequantizing(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* weight = args[CK_LINEAR_WEIGHT];
  const int64_t runs = weight->shape[1] / CK_RUN_LENGTH;
  const auto rounded = [](float x) { return ck_bf16_to_fp32(ck_fp32_to_bf16(x)); };
  const auto truncated = [](float x) { return ck_bf16_to_fp32(ck_fp32_to_bits(x) >> 16); };
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t n = call->begin[1]; n < call->end[1]; ++n) {
      const float* x = static_cast<const float*>(args[CK_LINEAR_INPUT]->data) + t * weight->shape[1];
      float sum = 0;
      for (int64_t index = n * runs; index < (n + 1) * runs; ++index) {
        std::array<float, CK_RUN_LENGTH> run{};
        ck_dequantize_run(weight->dtype, weight->data, index, run.data());
        for (const float w : run)
          sum += rounded(*x++) * (planted == Fault::truncates_weights ? truncated(w) : rounded(w));
      }
      static_cast<float*>(args[CK_LINEAR_OUT]->data)[t * call->node->loops[1] + n] = sum;
    }
  }
}

void run_rmsnorm(const ck_call* call) {
  const auto* args = call->node->args;
  const auto* input = static_cast<const float*>(args[CK_NORM_INPUT]->data);
  const int64_t size = args[CK_NORM_GAMMA]->shape[0];
  const int64_t columns = args[CK_NORM_INPUT]->shape[1];
  for (int64_t start = call->begin[0] * columns; start < call->end[0] * columns; start += size) {
    double mean = 0;
    for (int64_t i = start; i < start + size; ++i) mean += std::pow(input[i], 2) / static_cast<double>(size);
    for (int64_t i = 0; i < size; ++i) {
      const auto value = static_cast<float>(input[start + i] / std::sqrt(mean + call->node->attrs[0]->real) *
                                            static_cast<const float*>(args[CK_NORM_GAMMA]->data)[i]);
      static_cast<uint16_t*>(args[CK_NORM_OUT]->data)[start + i] =
          planted == Fault::truncates_output ? ck_fp32_to_bits(value) >> 16 : ck_fp32_to_bf16(value);
    }
  }
}

constexpr std::array rmsnorm_dtypes{fp32, bf16, fp32};
constexpr ck_kernel rmsnorm{.struct_size = sizeof(ck_kernel),
                            .name = "rmsnorm",
                            .op = "rmsnorm",
                            .dtypes = rmsnorm_dtypes.data(),
                            .arg_count = rmsnorm_dtypes.size(),
                            .attr_count = 1,
                            .run = run_rmsnorm};

const ck_kernel& scalar_attention() {
  static const BackendSet set = select_backends("scalar", true);
  return *std::ranges::find(set.preferred->kernels, std::string_view("attention"), &ck_kernel::op);
}

// The scalar kernel, told of another window or of later positions than were stored.
void run_attention(const ck_call* call) {
  std::array<const ck_attr*, 3> attrs{};
  std::array<const ck_tensor*, CK_ATTENTION_SINKS + 1> args{};
  std::copy_n(call->node->attrs, attrs.size(), attrs.begin());
  std::copy_n(call->node->args, args.size(), args.begin());
  ck_attr window = *attrs[CK_ATTENTION_WINDOW];
  ck_tensor positions = *args[CK_ATTENTION_POSITIONS];
  int32_t next = *static_cast<const int32_t*>(positions.data) + 1;
  if (planted == Fault::wide_window && window.integer > 1) ++window.integer;
  const bool has_next = call->node->loops[0] == 1 && next < args[CK_ATTENTION_K_CACHE]->shape[1];
  if (planted == Fault::sees_next_slot && has_next) positions.data = &next;
  attrs[CK_ATTENTION_WINDOW] = &window;
  args[CK_ATTENTION_POSITIONS] = &positions;
  const ck_node node{sizeof node, args.data(), attrs.data(), call->node->loops};
  ck_call changed = *call;
  changed.node = &node;
  scalar_attention().run(&changed);
}

// On fp16 caches, where the licence makes the tolerance widest.
ck_kernel attention() {
  constexpr ck_dtype_set fp16 = CK_DTYPE_BIT(CK_FP16);
  static constexpr std::array dtypes{fp32, fp32, fp32, CK_DTYPE_BIT(CK_INT32), fp32, fp16, fp16};
  ck_kernel kernel = scalar_attention();
  kernel.dtypes = dtypes.data();
  kernel.arg_count = dtypes.size();
  kernel.run = run_attention;
  return kernel;
}

KernelReport check(const ck_kernel& kernel, Fault fault, const conformance::Options& options = {}) {
  planted = fault;
  const ck_host host{sizeof host, CK_ABI_MAJOR, CK_ABI_MINOR, 0, 32 << 10, 1 << 20};
  return conformance::check_backend({.name = "planted", .kernels = {kernel}}, OpRegistry(), host, options)
      .at(0);
}

std::string first_cause(const KernelReport& report) {
  return report.failures.empty() ? "passed" : report.failures.front().cause;
}

BOOST_AUTO_TEST_CASE(sound_kernels_pass) {
  for (const ck_kernel& kernel : {linear, rmsnorm, attention()}) {
    const KernelReport report = check(kernel, Fault::none, {.exact = true});
    BOOST_TEST(first_cause(report) == "passed");
    BOOST_TEST(report.passed > 50);
  }
}

BOOST_AUTO_TEST_CASE(the_licence_to_round_holds_unless_refused) {
  BOOST_TEST(first_cause(check(linear, Fault::rounds_input)) == "passed");
  BOOST_TEST(contains(first_cause(check(linear, Fault::rounds_input, {.exact = true})), "; expected"));
}

BOOST_AUTO_TEST_CASE(subnormals_may_be_taken_for_zero) {
  BOOST_TEST(first_cause(check(linear, Fault::flushes_subnormals, {.exact = true})) == "passed");
}

BOOST_AUTO_TEST_CASE(minimums_may_be_summed_apart_but_only_in_fp32) {
  const KernelReport both = check(quantized, Fault::none);
  BOOST_TEST(first_cause(both) == "passed");
  for (const DType dtype : {DType::q4_1, DType::q5_k}) {
    const KernelReport report = check(quantized, Fault::rounds_minimums, {.dtype = dtype});
    BOOST_TEST_REQUIRE(contains(first_cause(report), "; expected"));
    BOOST_TEST(contains(report.failures.front().case_name, name_of(dtype)));
  }
}

BOOST_AUTO_TEST_CASE(quantised_weights_may_be_rounded_to_bf16_but_not_truncated) {
  ck_kernel in_bf16 = quantized;
  in_bf16.run = run_dequantizing;
  BOOST_TEST(first_cause(check(in_bf16, Fault::none)) == "passed");
  BOOST_TEST(contains(first_cause(check(in_bf16, Fault::none, {.exact = true})), "; expected"));
  BOOST_TEST(contains(first_cause(check(in_bf16, Fault::truncates_weights)), "; expected"));
}

BOOST_AUTO_TEST_CASE(each_fault_is_caught) {
  const std::vector<std::tuple<ck_kernel, Fault, const char*>> faults{
      {linear, Fault::wrong_tail, " 22] is "},
      {linear, Fault::over_read, "it touched byte 1 after the end of 'input'"},
      {linear, Fault::under_read, "it touched byte 4 before the start of 'input'"},
      {linear, Fault::over_write, "it wrote byte 4 before the start of 'out'"},
      {linear, Fault::truncates_input, "or with the licensed rounding"},
      {linear, Fault::rounds_ties_up, "or with the licensed rounding"},
      {linear, Fault::rounds_input_unlicensed, "; expected"},
      {rmsnorm, Fault::truncates_output, "; expected"},
      {linear, Fault::loses_nan, "expected nan"},
      {linear, Fault::unwritten_output, " 24] was never written"},
      {linear, Fault::accumulates, "or was read first"},
      {linear, Fault::writes_input, "'input', which is read-only"},
      {linear, Fault::ignores_range, "outside its range"},
      {linear, Fault::order_follows_cut, "the bits must not change"},
      {linear, Fault::dirty_workspace, "nan; expected"},
      {linear, Fault::small_workspace, "after the end of the workspace"},
      {linear, Fault::aborts, "run from [0, 0] to [1, 35]: it crashed: Aborted"},
      {linear, Fault::exits, "it ended the process with status 0"},
      {linear, Fault::plan_crashes, "plan: it crashed"},
      {linear, Fault::plan_malformed, "its plan is malformed"},
      {linear, Fault::declines_all, "it took none of the cases: never"},
      {linear, Fault::pack_overruns, "after the end of the packed band"},
      {linear, Fault::wrong_when_blocked, "; expected"},
      {linear, Fault::wrong_past_max_block, " 240] is "},
      {attention(), Fault::wide_window, "; expected"},
      {attention(), Fault::sees_next_slot, "; expected"},
#if !defined(CKERNEL_SANITIZED) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
      {linear, Fault::allocates, "it allocated memory"},
#endif
  };
  for (const auto& [kernel, fault, cause] : faults) {
    BOOST_TEST_INFO("fault " << static_cast<int>(fault));
    BOOST_TEST(contains(first_cause(check(kernel, fault)), cause));
  }
}

BOOST_AUTO_TEST_CASE(a_kernel_that_declares_batch_invariance_is_held_to_it) {
  const conformance::Options quick{.suite = conformance::Suite::small};
  ck_kernel declared = linear;
  declared.flags = CK_KERNEL_BATCH_INVARIANT;
  BOOST_TEST(first_cause(check(declared, Fault::none, quick)) == "passed");
  BOOST_TEST(first_cause(check(linear, Fault::order_follows_rows, quick)) == "passed");
  BOOST_TEST(contains(first_cause(check(declared, Fault::order_follows_rows, quick)), "not batch-invariant"));
  BOOST_TEST(contains(first_cause(check(declared, Fault::declines_one_row, quick)), "takes 1 of the rows"));
}

BOOST_AUTO_TEST_CASE(a_failure_replays_alone) {
  conformance::Options options{.seed = 7};
  const KernelReport report = check(linear, Fault::wrong_tail, options);
  BOOST_TEST_REQUIRE(!report.failures.empty());
  const conformance::Failure& failure = report.failures.back();
  BOOST_TEST(replay_command("ckconform", "it's.so", options, report, failure) ==
             "ckconform --backend='it'\\''s.so' --op linear --seed 7 --case '" + failure.case_name + "'");

  options.only_case = failure.case_name;
  const KernelReport again = check(linear, Fault::wrong_tail, options);
  BOOST_TEST(again.passed == 0);
  BOOST_TEST(again.failures.size() == 1U);
  BOOST_TEST(first_cause(again) == failure.cause);
}

BOOST_AUTO_TEST_CASE(a_kernel_that_cannot_run_is_no_pass) {
  ck_kernel wide = linear;
  wide.features = CK_CPU_AMX_TILE;
  const KernelReport report = check(wide, Fault::none);
  BOOST_TEST(report.skipped == "it needs amx_tile");
  BOOST_TEST(!conformance::conforms({report}));

  ck_kernel misspelt = linear;
  misspelt.op = "liner";
  BOOST_TEST(first_cause(check(misspelt, Fault::none)) == "unknown op 'liner'");
}

}  // namespace
}  // namespace ck::test
