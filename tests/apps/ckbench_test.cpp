#include "commands.hpp"

namespace ck::test {

BOOST_AUTO_TEST_CASE(ckbench_reports_both_phases_of_a_bare_config) {
  const Json result =
      call_for_json({"ckbench", "model", fixture("models/llama/config.json"), "--random-weights=1",
                     "--prompt=20", "--generate=4", "--depth=5", "--repeat=2"});
  BOOST_TEST(result.at("prefill_tokens").integer() == 20);
  BOOST_TEST(result.at("prefill_tok_s").number() > 0);
  BOOST_TEST(result.at("decode_tok_s").number() > 0);
}

}  // namespace ck::test
