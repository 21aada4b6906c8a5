// Published configs that leave out what the fixtures state.
#include "helpers/testing.hpp"
#include "model/config.hpp"
#include "support/json.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(configs_without_a_tie)

BOOST_AUTO_TEST_CASE(mistral_small_has_its_own_head_and_ministral_has_none) {
  const auto is_tied = [](std::string_view text_type) {
    const std::string config =
        fmt::format(R"({{"model_type": "mistral3", "text_config": {{"model_type": "{}"}}}})", text_type);
    return read_config(Json::parse(config, "config.json")).tied_head;
  };
  BOOST_TEST(!is_tied("mistral"));
  BOOST_TEST(is_tied("ministral3"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
