// What the commands for decoders do with an encoder, and with a causal model that can be both.
#include "helpers/commands.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(commands_on_encoders)

BOOST_AUTO_TEST_CASE(those_that_generate_or_train_refuse_an_encoder) {
  const std::string bert = fixture("encoders/bert");
  const TempDir folder;
  const std::string data = folder.write("data.txt", "the dog");
  BOOST_TEST(exits_with(2, "an encoder takes --embed FILE", {"ckrun", bert, "--prompt", "a"}));
  BOOST_TEST(exits_with(1, "it is an encoder", {"ckbench", "model", bert}));
  BOOST_TEST(
      exits_with(1, "it is an encoder", {"cktrain", bert, "--data", data, "-o", folder.path() / "run"}));
}

BOOST_AUTO_TEST_CASE(a_causal_embedder_or_reranker_still_generates) {
  for (const char* name : {"qwen3_embedder", "qwen3-reranker", "qwen3_logit_score"}) {
    const Json result =
        call_for_json({"ckrun", fixture("encoders") / name, "--tokens", "5,6", "--max-tokens", "1"});
    BOOST_TEST((ids_of(result.at("prompt_tokens")) == Ids{5, 6}), name);
  }
}

BOOST_AUTO_TEST_CASE(a_plain_causal_model_embeds_if_its_family_can) {
  const TempDir folder;
  fs::copy(fixture("encoders/qwen3-reranker"), folder.path());
  BOOST_TEST(contains(call({"ckrun", folder.path(), "--embed", "-"}, "a\n").out, R"("embedding")"));
  BOOST_TEST(
      contains(call({"ckrun", folder.path(), "--embed", "-", "--query", "b"}, "a\n").out, R"("score")"));
  BOOST_TEST(exits_with(2, "is not an encoder", {"ckrun", fixture("models/llama"), "--embed", "-"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
