#include <algorithm>

#include "helpers/commands.hpp"

namespace ck::test {

BOOST_AUTO_TEST_CASE(ckbench_reports_both_phases_of_a_bare_config) {
  const Json result =
      call_for_json({"ckbench", "model", fixture("models/llama/config.json"), "--random-weights=1",
                     "--prompt=20", "--generate=4", "--depth=5", "--repeat=2"});
  BOOST_TEST(result.at("prefill_tokens").integer() == 20);
  BOOST_TEST(result.at("prefill_tok_s").number() > 0);
  BOOST_TEST(result.at("decode_tok_s").number() > 0);
}

BOOST_AUTO_TEST_CASE(ckbench_leaves_its_callers_memory_out_of_its_peak) {
  const std::string ballast(size_t{1} << 29, 'x');
  const Json result = call_for_json({"ckbench", "model", fixture("models/mistral"), "--backend=scalar",
                                     "--prompt=4", "--generate=1", "--repeat=1"});
  BOOST_TEST(result.at("peak_memory_bytes").integer() > 1'000'000);
  BOOST_TEST(result.at("peak_memory_bytes").integer() < std::ranges::count(ballast, 'x'));
}

BOOST_AUTO_TEST_CASE(a_profile_tells_the_arithmetic_of_each_product) {
  for (const auto& [dtype, arithmetic] : {std::pair{"fp16", "fp32"}, {"bf16", "bf16"}, {"q8_0", "int8"}}) {
    const Json result = call_for_json({"ckrun", fixture("gguf/models/llama3/model.gguf"), "--dtype", dtype,
                                       "--tokens=1,2", "-n1", "--profile"});
    int products = 0;
    for (const Json& row : result.at("profile").items()) {
      if (row.at("op").string() == "rmsnorm") BOOST_TEST(row.at("arithmetic").string() == "fp32");
      if (row.at("op").string() != "gated_linear") continue;
      BOOST_TEST(row.at("arithmetic").string() == arithmetic);
      ++products;
    }
    BOOST_TEST(products > 0);
  }
}

BOOST_AUTO_TEST_CASE(ckbench_sums_parallel_sequences) {
  const auto bench = [](const char* kv_dtype) {
    return call_for_json({"ckbench", "model", fixture("models/mistral"), "--backend=scalar", "--parallel=9",
                          kv_dtype, "--prompt=20", "--generate=4", "--depth=5", "--repeat=1"});
  };
  const Json wide = bench("--kv-dtype=fp32");
  BOOST_TEST(wide.at("parallel").integer() == 9);
  BOOST_TEST(wide.at("decode_tokens").integer() == 36);
  BOOST_TEST(bench("--kv-dtype=fp16").at("prefill_tokens").integer() == 180);
}

BOOST_AUTO_TEST_CASE(ckbench_times_a_kernel_at_given_sizes) {
  const Json result = call_for_json(
      {"ckbench", "kernels", "--backend=scalar", "--op=linear", "--dtype=fp16", "--dims=t=3,n=5,k=7"});
  BOOST_TEST_REQUIRE(!result.at("cases").items().empty());
  for (const Json& timed : result.at("cases").items())
    BOOST_TEST(contains(timed.at("case").string(), "k=7 n=5 t=3"));
}

BOOST_AUTO_TEST_CASE(ckbench_times_the_masks_of_schemas) {
  const Json result = call_for_json({"ckbench", "schema", fixture("tokenizers/llama2")});
  BOOST_TEST_REQUIRE(result.at("cases").items().size() == 5);
  for (const Json& timed : result.at("cases").items()) BOOST_TEST(timed.at("mean_seconds").number() > 0);
}

}  // namespace ck::test
