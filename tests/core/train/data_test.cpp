#include <fstream>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include <fmt/format.h>

#include "helpers/testing.hpp"
#include "train/data/feed.hpp"
#include "train/data/permutation.hpp"

namespace ck::test {
namespace {

using Ids = std::vector<TokenId>;

EncoderOptions encoding(const char* tokenizer, int64_t length) {
  return {.folder = fixture("tokenizers") / tokenizer,
          .vocab = 600,
          .record_tokens = length,
          .window_tokens = length};
}

Ids whole(const Sample& sample) {
  Ids ids = sample.tokens;
  ids.push_back(sample.labels.back());
  return ids;
}

std::string numbered_records(int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format("{{\"input_ids\": [{}, 0]}}\n", i);
  return text;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(data, TempDir)

BOOST_AUTO_TEST_CASE(a_shuffle_is_a_permutation_that_favours_no_place) {
  for (const int64_t size : {1, 2, 3, 16, 17, 1000}) {
    std::set<int64_t> seen;
    for (int64_t i = 0; i < size; ++i) seen.insert(permute(i, size, 7));
    BOOST_TEST((std::ssize(seen) == size && *seen.begin() == 0 && *seen.rbegin() == size - 1));
  }
  std::map<int64_t, int> counts;
  for (uint64_t seed = 0; seed < 5000; ++seed) ++counts[permute(0, 5, seed)];
  for (int64_t place = 0; place < 5; ++place) BOOST_TEST(std::abs(counts[place] - 1000) < 120);
}

BOOST_AUTO_TEST_CASE(records_are_read_however_they_were_saved) {
  const RecordEncoder encoder(encoding("gpt2", 8));
  const fs::path file =
      write("data.txt",
            "\xEF\xBB\xBF{\"input_ids\": [1, 2, 3e0], \"text\": \"unused\"}\r\n\r\n  \n"
            "\xEF\xBB\xBF{\"input_ids\": [9]}\n"
            R"({"labels": [-100, -100, 6, -100], "input_ids": [4, 5, 6, 7], "messages": null})");
  const Dataset data(file, encoder, 2);
  BOOST_REQUIRE(data.size() == 2);
  BOOST_TEST((data.at(0)[0].tokens == Ids{1, 2} && data.at(0)[0].labels == Ids{2, 3}));
  BOOST_TEST((data.at(1)[0].tokens == Ids{4, 5} && data.at(1)[0].labels == Ids{Batch::no_label, 6}));
}

BOOST_AUTO_TEST_CASE(a_bad_line_is_named) {
  const RecordEncoder encoder(encoding("gpt2", 4));
  const std::pair<const char*, const char*> cases[] = {
      {"[1, 2]", "expected an object with"},
      {R"({"prompt": "a"})", R"(it is not clear what to learn: the columns are "prompt")"},
      {R"({"input_ids": [1, 600]})", "record: input_ids[1]: 600 is outside the range 0 to 599"},
      {R"({"input_ids": [1, 2.5]})", "record: input_ids[1]: expected a whole number"},
      {R"({"input_ids": [1, 2, 3, 4, 5]})", "its 5 tokens are more than the sequence length of 4"},
      {R"({"input_ids": [1, 2], "labels": [1]})", "record: labels: it has 1 items for 2 ids"},
      {R"({"input_ids": [1, 2], "attention_mask": [1, 0]})", "record: attention_mask[1]: padding"},
      {R"({"input_ids": [1, 2], "completion_mask": [0, 1]})", "record: completion_mask: this is not"},
      {R"({"input_ids": [1, 2], "assistant_masks": [0, 1]})", "record: assistant_masks: this is not"},
      {R"({"messages": [{"role": "asistant", "content": "a"}]})",
       R"(record: messages[0].role: expected one of system, developer, user, assistant, tool, found "asistant")"},
      {R"({"text": 5})", "record: text: expected a string"},
      {"{\"text\": \"\xFF\"}", "not UTF-8 text: it has the byte 0xFF"},
      {R"({"messages": [{"role": "assistant", "function_call": {}}]})",
       "record: messages[0].function_call: this is not"},
      {R"({"messages": [{"role": "user", "content": "a"}]})", "the model has no chat template"}};
  for (const auto& [line, cause] : cases) {
    const fs::path file = write("bad.jsonl", fmt::format("{}\n{}\n{{\n", numbered_records(2), line));
    BOOST_TEST(fails_with(fmt::format("bad.jsonl: line 4: {}", cause), [&] { Dataset(file, encoder, 2); }));
  }
  const std::pair<const char*, const char*> malformed[] = {
      {R"({"input_ids": [1, 2)", "column 20: not valid JSON: it ends early"},
      {R"({"text": "é", "score": NaN})", "column 24: not valid JSON: it has no NaN"},
      {R"({"text": "\ud83d"})", "column 17: not valid JSON: a \\u escape is one half of a surrogate pair"},
      {R"({"text": "a"}{"text": "b"})", "column 14: not valid JSON: more follows"}};
  for (const auto& [line, cause] : malformed) {
    const fs::path file = write("bad.jsonl", fmt::format("{}\n{}\n", numbered_records(2), line));
    BOOST_TEST(fails_with(fmt::format("bad.jsonl: line 4, {}", cause), [&] { Dataset(file, encoder, 2); }));
  }
  const fs::path text = write("bad.txt", std::string(20000, '\n') + "caf\xE9\n");
  BOOST_TEST(fails_with("bad.txt: line 20001: not UTF-8", [&] { Dataset(text, encoder, 1); }));
  BOOST_TEST(fails_with("nothing to learn", [&] { Dataset(write("empty.txt", ""), encoder, 1); }));
}

BOOST_AUTO_TEST_CASE(windows_of_plain_text_hold_the_tokens_of_the_whole_text) {
  const char* words[] = {"the ", "cat", "s, ", "née ", "12345", "\n", "\n\n", "  ", "日本語", ". "};
  std::mt19937 random(1);
  std::string text;
  std::string saved = "\xEF\xBB\xBF";
  while (text.size() < 60'000) {
    for (const char letter : std::string_view(words[random() % std::size(words)])) {
      text += letter;
      saved += letter == '\n' ? "\r\n" : std::string(1, letter);
    }
  }
  for (const char* name : {"gpt2", "llama2", "llama3", "mistral", "qwen", "smollm2"}) {
    const RecordEncoder encoder(encoding(name, 3001));
    const Dataset data(write("text", saved), encoder, 2, 3);
    Ids ids;
    for (int64_t i = 0; i < data.size(); ++i)
      std::ranges::copy(whole(data.at(i)[0]), std::back_inserter(ids));
    BOOST_TEST((ids == Tokenizer::load(fixture("tokenizers") / name / "tokenizer.json").encode(text)), name);
    BOOST_TEST(data.longest() == 3000);
  }
}

BOOST_AUTO_TEST_CASE(a_text_gets_an_end_token_and_is_split_and_ids_are_cut_only_on_request) {
  fs::copy(fixture("tokenizers/gpt2/tokenizer.json"), path());
  write("tokenizer_config.json", R"({"eos_token": "<|endoftext|>"})");
  const RecordEncoder encoder(
      {.folder = path(), .vocab = 481, .record_tokens = 3, .window_tokens = 3, .truncate = true});
  const Dataset data(write("d.jsonl", "{\"text\": \"~^~^\"}\n{\"input_ids\": [1, 2, 3, 4]}"), encoder, 1);
  const Ids text = Tokenizer::load(path() / "tokenizer.json").encode("~^~^");
  BOOST_REQUIRE((text.size() == 4 && data.size() == 3));
  BOOST_TEST((whole(data.at(0)[0]) == Ids{text[0], text[1], text[2]}));
  BOOST_TEST((whole(data.at(1)[0]) == Ids{text[3], 480}));
  BOOST_TEST((whole(data.at(2)[0]) == Ids{1, 2, 3}));
}

BOOST_AUTO_TEST_CASE(a_start_token_that_a_text_spells_out_is_not_added_again) {
  for (const auto& [name, start] : {std::pair{"llama3", "<|begin_of_text|>"}, {"llama2", "<s>"}}) {
    const RecordEncoder encoder(encoding(name, 99));
    const std::string text = fmt::format("{}the cat", start);
    const Ids once = Tokenizer::load(fixture("tokenizers") / name / "tokenizer.json")
                         .encode(text, {.add_special_tokens = false});
    for (const fs::path& file : {write("d.txt", text), write("d.jsonl", R"({"text": ")" + text + "\"}")})
      BOOST_TEST((whole(Dataset(file, encoder, 1).at(0)[0]) == once), file);
  }
}

BOOST_AUTO_TEST_CASE(ids_teach_an_end_token_only_if_half_of_them_end_with_it) {
  const RecordEncoder encoder(encoding("smollm2", 9));
  const std::string ended = "{\"input_ids\": [1, 59, 2, 201]}\n";
  const fs::path file = write("d.jsonl", ended + ended + R"({"input_ids": [59, 1]})");
  BOOST_TEST((Dataset(file, encoder, 1).ends() == std::set<TokenId>{2}));
}

BOOST_AUTO_TEST_CASE(a_table_is_never_taken_for_prose) {
  const RecordEncoder encoder(encoding("gpt2", 4));
  for (const char* table : {"prompt,completion\nHi,Well, hello\n", "Question; Answer\r\nHi; Hello\r\n",
                            "Hi there\tHello\nA, b\tC\n", "\xEF\xBB\xBF,a,b\n0,\"x, \"\"y\"\"\nz\",1\n1,w,2",
                            "| a | b |\n|---|---|\n| 1 | 2 |\n", "1;2;3\n4;5;6\n"}) {
    for (const char* name : {"d", "d.txt"}) BOOST_TEST(is_table(name, table, true), table);
  }
  BOOST_TEST(!Dataset(write("d.CSV", "text\nHello there"), encoder, 1).is_plain_text());
  for (const char* prose :
       {"Hello, world.\nHello, world.\nHello, world.\n", "\tOne day.\n\tAnother.\n", "int a;\nint b;\n",
        "Well, answer\nme.", "\"No,\" he said.\n\"Yes,\" she said.\n", "It cost 1,000.\nThat is much.\n"}) {
    BOOST_TEST(Dataset(write("d.txt", prose), encoder, 1).is_plain_text(), prose);
  }
}

BOOST_AUTO_TEST_CASE(no_changed_byte_is_learnt) {
  const RecordEncoder encoder(encoding("gpt2", 2));
  std::mt19937 random(3);
  for (int round = 0; round < 20; ++round) {
    std::string text = numbered_records(37);
    const Dataset data(write("d.jsonl", text), encoder, 1, 2 + random() % 40);
    text[random() % text.size()] ^= 1;
    std::ofstream(path() / "d.jsonl") << (round % 5 == 0 ? text.substr(0, text.size() / 2) : text);
    BOOST_TEST(fails_with("has changed during the run", [&] {
      for (int64_t i = 0; i < data.size(); ++i) BOOST_REQUIRE(data.at(i)[0].tokens[0] == i);
    }));
  }
}

BOOST_AUTO_TEST_CASE(few_marks_find_every_record) {
  const RecordEncoder encoder(encoding("gpt2", 2));
  const Dataset data(write("d.jsonl", numbered_records(333)), encoder, 1, 4);
  for (int64_t i = 0; i < 333; ++i) BOOST_REQUIRE(data.at(i)[0].tokens[0] == i);
}

BOOST_AUTO_TEST_CASE(a_long_text_is_not_encoded_again_for_each_window) {
  const RecordEncoder encoder(encoding("gpt2", 2));
  std::string text;
  for (int i = 0; i < 200; ++i) text += fmt::format("{} ", i);
  const fs::path file = write("d.jsonl", R"({"text": ")" + text + "\"}");
  const Dataset data(file, encoder, 1);
  const std::vector<Example> windows = encoder.encode(Json::load(file)).examples;
  BOOST_REQUIRE(data.size() == std::ssize(windows));
  fs::resize_file(file, 0);
  for (int64_t i = 0; i < data.size(); ++i) BOOST_REQUIRE(data.at(i)[0].tokens == windows[i][0].tokens);
}

BOOST_AUTO_TEST_CASE(each_epoch_has_every_example_that_is_not_held_out_in_a_new_order) {
  const TrainingSettings settings{
      .data = write("d.jsonl", numbered_records(50)), .validation_share = 0.1, .batch = 4, .accumulate = 2};
  const Feed feed(settings, encoding("gpt2", 2), 1, 1);
  BOOST_REQUIRE(feed.steps_per_epoch() == 6);
  BOOST_TEST(feed.training_samples(5).size() == 5U);
  Ids epochs[2];
  for (int64_t step = 0; step < 12; ++step) {
    for (const Sample& sample : feed.training_samples(step)) epochs[step / 6].push_back(sample.tokens[0]);
  }
  BOOST_TEST((epochs[0] != epochs[1]));
  Ids all(50);
  std::iota(all.begin(), all.end(), 0);
  for (Ids& epoch : epochs) {
    for (const Sample& sample : feed.validation_samples(0, 100)) epoch.push_back(sample.tokens[0]);
    BOOST_TEST(std::ranges::is_permutation(epoch, all));
  }
}

BOOST_AUTO_TEST_CASE(utf_16_and_binary_files_are_refused_under_any_name) {
  const RecordEncoder encoder(encoding("gpt2", 4));
  std::string wide;
  for (const char letter : numbered_records(2)) wide += {letter, '\0'};
  const std::pair<std::string, const char*> cases[] = {{wide, "line 1: not UTF-8"},
                                                       {"\xFF\xFE" + wide, "line 1: not UTF-8 text"},
                                                       {"PAR1\x15\xC8", "it is a Parquet file"},
                                                       {"\x1F\x8B\x08", "it is compressed with gzip"},
                                                       {numbered_records(2) + wide, "line 3: not UTF-8"}};
  for (const char* name : {"d.txt", "d.json", "d.jsonl", "d.csv"}) {
    for (const auto& [content, cause] : cases) {
      const fs::path file = write(name, content);
      BOOST_TEST(fails_with(cause, [&] { Dataset(file, encoder, 1); }));
    }
  }
  BOOST_TEST(Dataset(write("d.txt", "[1] A footnote."), encoder, 1).is_plain_text());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
