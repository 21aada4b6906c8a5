#include "language/language.hpp"

#include "helpers/testing.hpp"
#include "support/json.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(folder_language)

BOOST_AUTO_TEST_CASE(a_chat_is_made_of_tokens_that_the_config_alone_declares) {
  const TempDir dir;
  const Json entry = Json::load(fixture("tokenizer_folders/folders.json")).at("cases").items()[0];
  fs::copy(fixture(entry.at("copy").at("tokenizer.json").string()), dir.path());
  for (const auto& [name, content] : entry.at("write").members()) dir.write(name, content.dump());
  const Language language(dir.path(), true);
  const std::vector<TokenId> from_transformers{481, 84, 82, 68, 81, 198, 39, 72, 482, 198, 481,
                                               64,  82, 82, 72, 82, 83,  64, 77, 83,  198};
  BOOST_TEST(language.encode(std::vector<ChatMessage>{{"user", "Hi"}}) == from_transformers);
  BOOST_TEST(language.stop_ids() == std::vector<TokenId>{482});
}

BOOST_AUTO_TEST_CASE(without_legacy_no_space_follows_a_special_token_in_a_chat) {
  const TempDir dir;
  fs::copy(fixture("tokenizers/llama2/tokenizer.json"), dir.path());
  dir.write("tokenizer_config.json", R"({"tokenizer_class": "LlamaTokenizer", "legacy": false,
    "chat_template": "{{ messages[0].content + eos_token }}{{ '\\n' }}"})");
  const std::vector<TokenId> from_transformers{428, 2, 260};
  BOOST_TEST(Language(dir.path(), true).encode(std::vector<ChatMessage>{{"user", "a"}}) == from_transformers);
}

BOOST_AUTO_TEST_CASE(the_end_token_of_special_tokens_map_stops_a_reply) {
  const TempDir dir;
  fs::copy(fixture("tokenizer_folders/plain.model"), dir.path() / "tokenizer.model");
  BOOST_TEST(Language(dir.path(), true).stop_ids().empty());
  dir.write("special_tokens_map.json", R"({"eos_token": {"content": "</s>"}})");
  BOOST_TEST(Language(dir.path(), true).stop_ids() == std::vector<TokenId>{2});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
