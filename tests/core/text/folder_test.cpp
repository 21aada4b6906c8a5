// Holds a folder's tokenizer against AutoTokenizer: see tools/fixtures/make_tokenizer_folder_fixtures.py.
#include <fmt/ranges.h>

#include "helpers/testing.hpp"
#include "support/json.hpp"
#include "support/utf8.hpp"
#include "text/tokenizer_folder.hpp"
#include "text/tokenizer_settings.hpp"

namespace ck::test {
namespace {

using Files = std::map<std::string, std::string>;

std::string older_file(const std::string& name) { return content_of(fixture("tokenizer_folders") / name); }

std::string whole_file(const std::string& name) {
  return content_of(fixture("tokenizers") / name / "tokenizer.json");
}

Tokenizer tokenizer_of(const Files& files) {
  const TempDir dir;
  for (const auto& [name, content] : files) dir.write(name, content);
  return load_tokenizer(dir.path());
}

void check_folder(const Json& entry, const std::vector<Json>& texts) {
  const TempDir dir;
  for (const auto& [name, source] : entry.at("copy").members())
    dir.write(name, content_of(fixture(source.string())));
  for (const auto& [name, content] : entry.at("write").members()) dir.write(name, content.dump());
  BOOST_TEST(has_tokenizer(dir.path()));
  const Tokenizer tokenizer = load_tokenizer(dir.path());
  for (size_t at = 0; at < texts.size(); ++at) {
    const std::vector<TokenId> ids = tokenizer.encode(texts[at].string());
    BOOST_TEST(fmt::format("[{}]", fmt::join(ids, ",")) == entry.at("ids").items()[at].dump());
    BOOST_TEST(tokenizer.decode(ids) == entry.at("decoded").items()[at].string());
  }
  if (const auto pair = entry.find("pair")) {
    const Encoding input = tokenizer.encode_input(texts[2].string(), texts[1].string(), 16);
    BOOST_TEST(fmt::format("[[{}],[{}]]", fmt::join(input.ids, ","), fmt::join(input.types, ",")) ==
               pair->dump());
  }
  Files roles;
  for (const auto& [name, spelling] : entry.at("roles").members())
    roles[std::string(name)] = spelling.string();
  BOOST_TEST(fmt::format("{}", TokenizerSettings::read(dir.path()).spellings()) == fmt::format("{}", roles));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(tokenizer_folder)

BOOST_AUTO_TEST_CASE(ids_text_and_roles_are_those_of_auto_tokenizer) {
  const Json file = Json::load(fixture("tokenizer_folders/folders.json"));
  const std::vector<Json> cases = file.at("cases").items();
  BOOST_TEST(cases.size() > 60U);
  for (const Json& entry : cases) {
    BOOST_TEST_CONTEXT(entry.at("name").string()) { check_folder(entry, file.at("texts").items()); }
  }
}

BOOST_AUTO_TEST_CASE(without_a_setting_that_changes_them_the_stages_are_those_of_the_file) {
  for (const auto& [name, config] :
       {std::pair("llama2", R"({"tokenizer_class": "LlamaTokenizer", "add_prefix_space": null})"),
        {"smollm2", R"({"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": false})"}}) {
    const Tokenizer tokenizer =
        tokenizer_of({{"tokenizer.json", whole_file(name)}, {"tokenizer_config.json", config}});
    for (const Json& entry : Json::load(fixture("tokenizers") / name / "cases.json").items()) {
      if (const auto text = entry.find("text"))
        BOOST_TEST(fmt::format("[{}]", fmt::join(tokenizer.encode(text->string()), ",")) ==
                   entry.at("ids").dump());
    }
  }
}

BOOST_AUTO_TEST_CASE(a_list_of_word_pieces_may_come_from_an_editor) {
  const Files::value_type bert{"config.json", R"({"model_type": "bert"})"};
  const std::string list = older_file("vocab.txt");
  const std::vector<TokenId> ids = tokenizer_of({bert, {"vocab.txt", list}}).encode("[PAD] The cats");
  for (const std::string& saved :
       {"\xEF\xBB\xBF" + utf8::replace_all(list, "\n", "\r\n"), list.substr(0, list.size() - 1)})
    BOOST_TEST(tokenizer_of({bert, {"vocab.txt", saved}}).encode("[PAD] The cats") == ids);
}

BOOST_AUTO_TEST_CASE(mistrals_pattern_is_mended_on_request) {
  std::string file = whole_file("llama3");
  file.insert(file.find(R"("vocab":{)") + 9, R"("last":100001,)");
  const auto count = [&](const char* config) {
    return tokenizer_of({{"tokenizer.json", file},
                         {"config.json", R"({"model_type": "mistral", "transformers_version": "4.50.0"})"},
                         {"tokenizer_config.json", config}})
        .encode("42", {.add_special_tokens = false})
        .size();
  };
  BOOST_TEST(count("{}") == 1U);
  BOOST_TEST(count(R"({"fix_mistral_regex": true})") == 2U);
}

BOOST_AUTO_TEST_CASE(what_cannot_be_followed_is_refused_by_name) {
  const Files::value_type whole{"tokenizer.json", whole_file("gpt2")};
  const Files::value_type vocabulary{"vocab.json", older_file("vocab.json")};
  const Files::value_type pieces{"tokenizer.model", older_file("plain.model")};
  const Files::value_type gpt2{"config.json", R"({"model_type": "gpt2"})"};
  const auto config = [](const char* content) { return Files::value_type("tokenizer_config.json", content); };
  const std::vector<std::pair<const char*, Files>> cases{
      {"there is no tokenizer.json", {gpt2}},
      {"added_tokens_decoder.x: the key must be an id",
       {whole, config(R"({"added_tokens_decoder": {"x": "a"}})")}},
      {"added_tokens.json: a: expected", {whole, {"added_tokens.json", R"({"a": "b"})"}}},
      {"fast_tokenizer_files: this setting",
       {whole, config(R"({"fast_tokenizer_files": ["tokenizer.4.json"]})")}},
      {"or else the tokenizer_class", {vocabulary}},
      {"merges.txt", {vocabulary, gpt2}},
      {"merges.txt: line 3: expected two tokens",
       {vocabulary, gpt2, {"merges.txt", "#version\r\na a\r\nb\r\n"}}},
      {"merges.txt: merges: \"qq\" is not in the vocabulary", {vocabulary, gpt2, {"merges.txt", "q q"}}},
      {"\"T5Tokenizer\" is not supported", {pieces, config(R"({"tokenizer_class": "T5Tokenizer"})")}},
      {"tekken.json is not read", {{"tekken.json", "{}"}}},
      {"tokenizer_config.json: bos_token is empty",
       {pieces, config(R"({"add_bos_token": true, "bos_token": ""})")}},
      {"tokenizer.model: only BPE is supported", {{"tokenizer.model", older_file("unigram.model")}}},
      {"tokenizer.model: it is not a SentencePiece model", {{"tokenizer.model", "IQ== 0\nIg== 1\n"}}},
      {"Git LFS pointer", {{"tokenizer.model", "version https://git-lfs.github.com/spec/v1"}}}};
  for (const auto& each : cases) BOOST_TEST(fails_with(each.first, [&] { tokenizer_of(each.second); }));
}

BOOST_AUTO_TEST_CASE(a_sentencepiece_model_that_is_cut_short_is_refused) {
  const std::string model = older_file("plain.model");
  for (size_t size = 1; size < model.size(); size += size < 40 || size + 150 > model.size() ? 1 : 211) {
    BOOST_TEST(fails_with("the download may be incomplete",
                          [&] { tokenizer_of({{"tokenizer.model", model.substr(0, size)}}); }));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
