// generation_config.json, against what transformers makes of it.
#include <cmath>
#include <map>

#include "generate/settings.hpp"
#include "helpers/commands.hpp"
#include "text/sampler.hpp"
#include "text/stop_strings.hpp"

namespace ck::test {
namespace {

std::vector<Json> generation_cases(std::string_view kind) {
  return Json::load(fixture("generation.json")).at(kind).items();
}

class Generating {
 public:
  Generating() { fs::copy(fixture("models/llama"), folder.path()); }

  Words command(std::string_view settings, const Words& more) const {
    folder.write("generation_config.json", settings);
    Words words{"ckrun", folder.path(), "--dtype=fp32"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  TempDir folder;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(generation, Generating)

BOOST_AUTO_TEST_CASE(keys_that_ban_force_bias_or_limit_give_the_tokens_of_transformers) {
  for (const Json& given : generation_cases("greedy")) {
    const std::string settings = given.at("settings").dump();
    const std::string prompt = fmt::format("--tokens={}", fmt::join(ids_of(given.at("prompt")), ","));
    const Ids tokens = ids_of(call_for_json(command(settings, {prompt})).at("tokens"));
    BOOST_TEST(tokens == ids_of(given.at("tokens")), settings);
  }
}

BOOST_AUTO_TEST_CASE(filters_leave_the_distribution_of_transformers) {
  constexpr int draws = 2000;
  for (const Json& given : generation_cases("sampling")) {
    BOOST_TEST_INFO_SCOPE(given.at("settings").dump());
    folder.write("generation_config.json", given.at("settings").dump());
    Sampler sampler(sampling_of(load_generation_config(folder.path())));
    std::vector<float> logits;
    for (const Json& logit : given.at("logits").items()) logits.push_back(static_cast<float>(logit.number()));
    std::map<std::string, double, std::less<>> counts;
    for (int i = 0; i < draws; ++i) ++counts[std::to_string(sampler.sample(logits, {}))];

    BOOST_TEST_REQUIRE(counts.size() == given.at("kept").members().size());
    for (const auto& [token, count] : counts) {
      const double expected = draws * given.at("kept").at(token).number();
      BOOST_TEST(std::abs(count - expected) < 4 * std::sqrt(expected));
    }
  }
}

BOOST_AUTO_TEST_CASE(stop_strings_match_where_they_do_in_transformers) {
  for (const Json& given : generation_cases("stops")) {
    const Tokenizer tokenizer =
        Tokenizer::load(fixture("tokenizers") / given.at("tokenizer").string() / "tokenizer.json");
    std::vector<std::string> texts;
    for (const Json& text : given.at("strings").items()) texts.emplace_back(text.string());
    const StopStrings stops(tokenizer, texts);
    std::vector<TokenId> tokens;
    Ids lengths;
    for (const int64_t id : ids_of(given.at("tokens"))) {
      tokens.push_back(static_cast<TokenId>(id));
      if (stops.completed_by_last(tokens)) lengths.push_back(std::ssize(tokens));
    }
    BOOST_TEST(lengths == ids_of(given.at("lengths")), given.dump());
  }
}

BOOST_AUTO_TEST_CASE(a_stop_string_ends_the_answer) {
  fs::copy(fixture("tokenizers/gpt2/tokenizer.json"), folder.path());
  // The biases spell "abc" over and over.
  const Json result = call_for_json(
      command(R"({"stop_strings": "cab", "sequence_bias": [[[64], 1e3], [[64, 65], 1e4], [[65, 66], 1e4]]})",
              {"--tokens=1"}));
  BOOST_TEST(result.at("text").string() == "abcab");
  BOOST_TEST(result.at("finish_reason").string() == "stop");
}

BOOST_AUTO_TEST_CASE(the_users_limit_comes_before_the_models) {
  const char* settings = R"({"max_length": 2})";
  BOOST_TEST(
      exits_with(1, "max_length is 2, and the prompt alone has 2", command(settings, {"--tokens=1,2"})));
  BOOST_TEST(call_for_json(command(settings, {"--tokens=1,2", "-n5"})).at("tokens").items().size() == 5U);
}

BOOST_AUTO_TEST_CASE(other_searches_and_bad_values_are_named) {
  for (const auto& [key, value] :
       {std::pair{"num_beams", "4"}, {"penalty_alpha", "0.6"}, {"force_words_ids", "[[1]]"}}) {
    BOOST_TEST(exits_with(0, fmt::format("generation_config.json: {} is not applied", key),
                          command(fmt::format(R"({{"{}": {}}})", key, value), {"--tokens=1", "-n1"})));
  }
  BOOST_TEST(call(command(R"({"num_beams": 1})", {"--tokens=1", "-n1", "--json"})).err.empty());
  BOOST_TEST(exits_with(1, "bad_words_ids[0]: must not be empty",
                        command(R"({"bad_words_ids": [[]]})", {"--tokens=1"})));
  BOOST_TEST(exits_with(1, "forced_bos_token_id is 101",
                        command(R"({"forced_bos_token_id": 101})", {"--tokens=1"})));
}

BOOST_AUTO_TEST_CASE(the_penalty_may_look_at_the_last_tokens_alone) {
  const std::vector<float> logits{3, 2.9F, 2};
  const std::vector<TokenId> history{0, 1};
  const auto choice = [&](int64_t last_n) {
    return Sampler({.repetition_penalty = 2, .penalty_last_n = last_n}).sample(logits, history);
  };
  BOOST_TEST((choice(-1) == 2 && choice(2) == 2 && choice(1) == 0 && choice(0) == 0));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
