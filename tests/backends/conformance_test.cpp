// One suite for each built-in backend.
#include "conformance/conformance.hpp"

#include <ckernel/expert_ops.h>
#include <ckernel/ops.h>

#include "helpers/testing.hpp"
#include "host/cpu.hpp"
#include "plan/backend_ops.hpp"

namespace ck::test {
namespace {

#ifdef CKERNEL_SANITIZED
constexpr conformance::Suite cases = conformance::Suite::small;
#else
constexpr conformance::Suite cases = conformance::Suite::standard;
#endif

/// A backend that is absent or broken passes this, and fails its test.
boost::unit_test::precondition if_cpu_runs(const std::string& name) {
  return boost::unit_test::precondition([name](boost::unit_test::test_unit_id /*id*/) {
    const ck_host host = detect_host();
    ck_features missing = 0;
    for (const BackendFile& file : discover_backends(host)) {
      if (file.backend && file.backend->name == name) missing = file.backend->features & ~host.features;
    }
    boost::test_tools::assertion_result result(missing == 0);
    if (missing != 0) result.message() << "this CPU lacks " << describe_features(missing);
    return result;
  });
}

// The model is slow. Where the CPU runs the same sources through the whole suite, a sample will do.
conformance::Suite cases_for(const std::string& name) {
  const bool has_hardware = (detect_host().features & CK_CPU_AVX512_VNNI) != 0;
  return name == "avx512-emulated" && has_hardware ? conformance::Suite::small : cases;
}

void check_kernels(const Backend& backend, const BackendSet& set, const conformance::Options& options) {
  const auto reports = conformance::check_backend(backend, ops_of(set), set.host, options);
  for (const conformance::KernelReport& report : reports) {
    BOOST_TEST_MESSAGE(report.kernel << ": " << report.passed << " passed " << report.skipped);
    for (const conformance::Failure& failure : report.failures) {
      BOOST_ERROR(failure.cause << "\n"
                                << replay_command("ckconform", backend.name, options, report, failure));
    }
  }
  BOOST_TEST(conformance::conforms(reports));
}

void check(const std::string& name, const conformance::Options& options) {
  const BackendSet set = select_backends(name, true);
  Backend backend = *set.preferred;
  // The rest of amx is avx512, which has its own suite.
  const int64_t top = backend.priority();
  if (name.starts_with("amx"))
    std::erase_if(backend.kernels, [top](const ck_kernel& kernel) { return kernel.priority < top; });
  // These of avx512 round their input, and its others must not.
  const auto rounds = [](const ck_kernel& kernel) {
    return (kernel.features & CK_CPU_FAST_AVX512_BF16) != 0;
  };
  Backend rounding = backend;
  std::erase_if(rounding.kernels, std::not_fn(rounds));
  std::erase_if(backend.kernels, rounds);
  check_kernels(backend, set, options);
  if (!rounding.kernels.empty() && (set.host.features & CK_CPU_FAST_AVX512_BF16) != 0)
    check_kernels(rounding, set, {.suite = options.suite});
}

// Otherwise a plan that is held to batch invariance would fall to the scalar kernels.
void check_invariant_kernels(const std::string& name) {
  const BackendSet set = select_backends(name, true);
  const auto dtypes_of = [&](std::string_view op, int arg) {
    ck_dtype_set dtypes = 0;
    for (const ck_kernel& kernel : set.preferred->kernels) {
      if (kernel.op == op && (kernel.flags & CK_KERNEL_BATCH_INVARIANT) != 0) dtypes |= kernel.dtypes[arg];
    }
    return dtypes;
  };
  for (const char* op : {"last_rows",
                         "add",
                         "mul",
                         "activation",
                         "cast",
                         "rmsnorm",
                         "layernorm",
                         "rope_table",
                         "rope",
                         "columns",
                         "scale",
                         "add_vector",
                         "mul_groups",
                         "position_scale",
                         "rms",
                         "attention",
                         "paged_attention",
                         "shared_attention",
                         "paged_shared_attention",
                         "causal_conv",
                         "gated_delta",
                         "mamba2_scan",
                         "stream_norm",
                         "mix_streams",
                         "add_to_streams",
                         "match_streams",
                         "encoder_attention",
                         "pool",
                         "l2_normalize",
                         "gain_layernorm",
                         "ngram_embedding",
                         "indexed_attention",
                         "paged_indexed_attention"}) {
    BOOST_TEST(dtypes_of(op, 0) != 0U, op << " has no batch-invariant kernel");
  }
  const ck_dtype_set matrices =
      CK_DTYPE_BIT(CK_FP32) | CK_DTYPE_BIT(CK_BF16) | CK_DTYPE_BIT(CK_FP16) | quantized_dtypes;
  BOOST_TEST(dtypes_of("embedding", CK_EMBEDDING_TABLE) == matrices);
  BOOST_TEST(dtypes_of("linear", CK_LINEAR_WEIGHT) == matrices);
  BOOST_TEST(dtypes_of("gated_linear", CK_GATED_GATE_WEIGHT) == matrices);
  BOOST_TEST(dtypes_of("moe", CK_MOE_GATE) == matrices);
  BOOST_TEST(dtypes_of("qkv_linear", CK_QKV_WQ) == matrices);
}

#define BACKEND_SUITE(id, name, is_exact)                                                          \
  BOOST_AUTO_TEST_SUITE(id, *if_cpu_runs(name))                                                    \
  BOOST_AUTO_TEST_CASE(conforms) { check(name, {.suite = cases_for(name), .exact = (is_exact)}); } \
  BOOST_AUTO_TEST_CASE(has_invariant_kernels) { check_invariant_kernels(name); }                   \
  BOOST_AUTO_TEST_SUITE_END()

BACKEND_SUITE(scalar, "scalar", true)
BACKEND_SUITE(neon, "neon", true)
BACKEND_SUITE(avx2, "avx2", true)
BACKEND_SUITE(avx512, "avx512", true)
BACKEND_SUITE(amx, "amx", false)
BACKEND_SUITE(avx512_emulated, "avx512-emulated", true)
BACKEND_SUITE(amx_emulated, "amx-emulated", false)

// These have only the kernels that need one instruction.
BOOST_AUTO_TEST_CASE(avx2_vnni_emulated, *if_cpu_runs("avx2-vnni-emulated")) {
  // avx512-emulated takes the same source through the whole suite.
  check("avx2-vnni-emulated", {.suite = conformance::Suite::small, .exact = true});
}
BOOST_AUTO_TEST_CASE(avx512_bf16_emulated) { check("avx512-bf16-emulated", {.suite = cases}); }

}  // namespace
}  // namespace ck::test
