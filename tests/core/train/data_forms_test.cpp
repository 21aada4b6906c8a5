// The same examples, in each form that users have them in.
#include <random>

#include <fmt/format.h>

#include "helpers/testing.hpp"
#include "support/notices.hpp"
#include "support/utf8.hpp"
#include "train/data/dataset.hpp"
#include "train/data/json_edit.hpp"

namespace ck::test {
namespace {

struct Forms : TempDir {
  Forms() { use_words("qwen", "qwen2_5", R"({"eos_token": "<|im_end|>"})"); }

  void use_words(std::string_view tokenizer, std::string_view style, std::string_view config) const {
    write("words/tokenizer.json", content_of(fixture("tokenizers") / tokenizer / "tokenizer.json"));
    write("words/chat_template.jinja", content_of(fixture(fmt::format("chat/styles/{}.jinja", style))));
    write("words/tokenizer_config.json", config);
  }

  EncoderOptions options(std::string_view columns = "") const {
    return {.folder = path() / "words",
            .vocab = 1000,
            .record_tokens = 100'000,
            .window_tokens = 100'000,
            .columns = columns.empty() ? ColumnNames() : parse_column_names(columns)};
  }

  /// The examples as they are read again by offset, with a "*" before each token that is learnt.
  std::string read(std::string_view name, std::string_view content, std::string_view columns = "") const {
    const RecordEncoder encoder(options(columns));
    const Dataset data(write(name, content), encoder, 1, 2);
    std::string text;
    for (int64_t i = 0; i < data.size(); ++i) {
      for (const Sample& sample : data.at(i)) {
        const std::vector<std::string> pieces = encoder.spell(sample.tokens);
        for (size_t t = 0; t < pieces.size(); ++t)
          text += pieces[t] + (sample.labels[t] == Batch::no_label ? "" : "*");
        text += fmt::format("{}\n", sample.labels.back());
      }
    }
    return text;
  }

  std::string notices_of(std::string_view name, std::string_view content) const {
    std::string lines;
    set_thread_notice_handlers({.on_notice = [&](const std::string& line, Remedy) { lines += line + "\n"; }});
    read(name, content);
    set_thread_notice_handlers({});
    return lines;
  }
};

std::string chat_line(std::string_view question, std::string_view answer) {
  return fmt::format(
      R"({{"messages": [{{"role": "user", "content": {}}}, {{"role": "assistant", "content": {}}}]}})"
      "\n",
      json_string(question).dump(), json_string(answer).dump());
}

struct SavedFile {
  const char* name;
  const char* content;
  const char* columns = "";
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(data_forms, Forms)

BOOST_AUTO_TEST_CASE(each_form_gives_the_tokens_of_the_messages) {
  const std::string expected =
      read("d.jsonl", chat_line("Où, \"x\"?\nhere", "a; b") + chat_line("5\" disk", "4"));
#define ROWS(S, N) "\"Où, \"\"x\"\"?" N "here\"" S "\"a; b\"" N "5\" disk" S "4"
  const SavedFile files[] = {
      {"d.csv", "question,answer\n" ROWS(",", "\n")},
      {"d.CSV", "\xEF\xBB\xBF\"Instruction\" ; OUTPUT\xC2\xA0\r\n" ROWS(" ; ", "\r\n") "\r\n;\r\n  \r\n"},
      {"d.csv", "sep=,\nuser,assistant\n" ROWS(",", "\n")},
      {"d.csv", "user|assistant\r" ROWS("|", "\r")},
      {"d.txt", "prompt\tresponse\n" ROWS("\t", "\n") "\nprompt\tresponse\n"},
      {"d.csv", "sep=:\r\ninput:output\r\n" ROWS(":", "\r\n")},
      {"d.csv", "Text\nUser,Ann,2024\n\n,,\nquery,,reply,\n" ROWS(",,", "\n") ",\n"},
      {"d.csv", "My data, new\nFrage;A, kurz\n" ROWS(";", "\n"), "user=frage,assistant=A, kurz"},
      {"d.tsv", ROWS("\t", "\n"), "user=1,assistant=2"},
      {"d.csv",
       "id,Input,Question,Answer\n1,here,\"Où, \"\"x\"\"?\",a; b\n2,,Left out,\n3,,\"5\"\" disk\",4\n"},
      {"d.json", R"([{"instruction": "Où, \"x\"?", "input": "here", "output": "a; b", "history": []},
                     {"instruction": "5\" disk", "input": "", "output": 4, "system": null, "tags": ["]", {}]}])"},
      {"d.jsonl", R"([{"Q": "Où, \"x\"?\nhere", "text": "a; b"},{"Q": "5\" disk", "text": "4"}])",
       "question=Q,answer=text"},
      {"d.txt",
       "\xEF\xBB\xBF [\r\n"
       R"({"conversations": [{"from": "human", "value": "Où, \"x\"?\nhere"}, {"from": "gpt", "value": "a; b"}]},
                   {"messages": [{"role": "User", "content": [{"type": "input_text", "text": "5\" disk"}]},
                                 {"role": "model", "content": "4"}]})"
       "\r\n]\r\n"},
      {"d.csv", R"(Messages
"[{""role"": ""user"", ""content"": ""Où, \""x\""?\nhere""}, {""role"": ""assistant"", ""content"": ""a; b""}]"
"[{""from"": ""human"", ""value"": ""5\"" disk""}, {""from"": ""gpt"", ""value"": ""4""}]")"}};
#undef ROWS
  for (const auto& [name, content, columns] : files)
    BOOST_TEST(read(name, content, columns) == expected, content);
}

BOOST_AUTO_TEST_CASE(any_cells_come_back_from_a_table_and_an_array_of_many_blocks) {
  const char* parts[] = {"\"", "\"\"", ",", ";", "\t", "|",    "\n",      "\\",
                         "]",  "}",    "{", " ", "é",  "text", "the cat "};
  std::mt19937 random(1);
  for (const char separator : std::string_view(",;\t|")) {
    const char* ending = random() % 2 == 0 ? "\n" : "\r\n";
    std::string lines;
    std::string array = "[";
    std::string table = fmt::format("note{}text{}", separator, ending);
    for (int row = 0; row < 12; ++row) {
      std::string cells[2] = {"a", "b"};
      for (size_t i = random() % 4000; i > 0; --i) cells[0] += parts[random() % std::size(parts)];
      for (size_t i = random() % 12; i > 0; --i) cells[1] += parts[random() % std::size(parts)];
      cells[1] += ".";
      const std::string record = fmt::format(R"({{"note": {}, "text": {}}})", json_string(cells[0]).dump(),
                                             json_string(cells[1]).dump());
      lines += record + ending;
      array += record + (row < 11 ? "," : "]");
      for (std::string& cell : cells)
        cell = utf8::replace_all(utf8::replace_all(cell, "\"", "\"\""), "\n", ending);
      table += fmt::format("\"{}\"{}\"{}\"{}", cells[0], separator, cells[1], ending);
    }
    const std::string expected = read("d.jsonl", lines);
    BOOST_TEST(read("d.json", array) == expected);
    BOOST_TEST(read("d.csv", table) == expected);
  }
}

BOOST_AUTO_TEST_CASE(tools_history_and_reasoning_are_the_same_in_each_form) {
  write("words/chat_template.jinja",
        "{{ tools | tojson }}{% for m in messages %}<|im_start|>{{ m.role + ':' + m.content }}"
        "{% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}<|im_end|>{% endfor %}"
        "{{ '<|im_start|>assistant:' if add_generation_prompt }}");
  const std::string calls = read(
      "d.jsonl",
      R"({"tools": [{"type": "function", "function": {"name": "f"}}], )"
      R"("messages": [{"role": "system", "content": "S"}, {"role": "user", "content": "Q"}, {"role": "assistant", )"
      R"("content": "", "tool_calls": [{"function": {"name": "f", "arguments": {"a": 1}}}]}, )"
      R"({"role": "tool", "content": "R"}, {"role": "assistant", "content": "A"}]})");
  BOOST_TEST(contains(utf8::replace_all(calls, "*", ""), R"("arguments": {"a": 1})"));
  BOOST_TEST(calls == read("d.json", R"([{"system": "S", "tools": "[{\"name\": \"f\"}]", "conversations": [
      {"from": "human", "value": "Q"}, {"from": "function_call", "value": "{\"name\": \"f\", \"arguments\": {\"a\":1}}"},
      {"from": "observation", "value": "R"}, {"from": "gpt", "value": "A"}]}])"));
  BOOST_TEST(calls ==
             read("d.json", R"([{"tools": [{"type": "function", "function": {"name": "f"}}], "messages": [
      {"role": "system", "content": "S"}, {"role": "user", "content": "Q"}, {"role": "assistant", "content": null,
       "tool_calls": [{"id": "1", "type": "function", "function": {"name": "f", "arguments": "{\"a\":1}"}}]},
      {"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": "R"}]},
      {"role": "assistant", "content": "A"}]}])"));

  use_words("qwen", "qwen3", R"({"eos_token": "<|im_end|>"})");
  const auto chat_with = [&](std::string_view answer) {
    return read(
        "d.json",
        fmt::format(
            R"([{{"messages": [{{"role": "system", "content": "S"}}, {{"role": "user", "content": "P"}},
        {{"role": "assistant", "content": "B"}}, {{"role": "user", "content": "Q"}}, {{"role": "assistant", {}}}]}}])",
            answer));
  };
  const std::string reasons = chat_with(R"("reasoning_content": "Hm", "content": "A")");
  BOOST_TEST(contains(reasons, "H*m*"));
  BOOST_TEST(reasons == chat_with(R"("reasoning": "Hm", "content": "A")"));
  BOOST_TEST(reasons == chat_with(R"("content": [{"type": "thinking", "thinking": "Hm"}, {"text": "A"}])"));
  BOOST_TEST(reasons == read("d.json", R"([{"system": "S", "history": [["P", "B"]], "instruction": "Q",
      "reasoning": "Hm", "output": "A"}])"));
  BOOST_TEST(reasons == read("d.csv",
                             "System prompt,history,question,thinking,answer,enable_thinking\n"
                             R"(S,"[[""P"", ""B""]]",Q,Hm,A,TRUE)"));
  BOOST_TEST(fails_with("does not write the reasoning of message 2", [&] {
    read("d.json", R"([{"prompt": [{"role": "user", "content": "P"}], "completion": [{"role": "assistant",
        "content": "<think>Hm</think>B"}, {"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]}])");
  }));
}

// tools/fixtures/make_completion_fixtures.py made the cases.
BOOST_AUTO_TEST_CASE(completions_have_the_tokens_and_labels_of_trl) {
  for (const Json& item : Json::load(fixture("completions.json")).items()) {
    BOOST_TEST_INFO_SCOPE(item.at("tokenizer").dump() + item.at("record").dump());
    use_words(item.at("tokenizer").string(), item.at("style").string(), item.at("special").dump());
    const std::string expected = read("ids.jsonl", item.dump());
    const Json record = item.at("record");
    BOOST_TEST(read("d.jsonl", record.dump()) == expected);
    const auto cell = [&](const char* key) {
      const Json value = record.at(key);
      return utf8::replace_all(value.is_string() ? std::string(value.string()) : value.dump(), "\"", "\"\"");
    };
    if (cell("completion").empty()) continue;
    BOOST_TEST(read("d.csv", fmt::format("prompt,completion\n\"{}\",\"{}\"", cell("prompt"),
                                         cell("completion"))) == expected);
  }
  BOOST_TEST(read("d.csv", "prompt,completion\nthe, cat") ==
             read("d.jsonl", R"({"prompt": "the", "completion": " cat"})"));
  BOOST_TEST(read("d.csv", "prompt, completion\nthe, cat") ==
             read("d.jsonl", R"({"prompt": "the", "completion": "cat"})"));
  BOOST_TEST(read("d.csv", "prompt,completion\nQ,A", "user=prompt") == read("d.jsonl", chat_line("Q", "A")));
}

BOOST_AUTO_TEST_CASE(beside_messages_a_key_in_another_spelling_is_ignored) {
  const std::string plain = chat_line("Q", "A");
  BOOST_TEST(read("d.jsonl", R"({"Documents": "d", "System": "s", "text": "t", )" + plain.substr(1)) ==
             read("d.jsonl", plain));
}

BOOST_AUTO_TEST_CASE(without_a_header_a_column_that_few_rows_have_can_be_asked_for) {
  BOOST_TEST(read("d.csv", "a,b\nc,d,S\ne,f", "user=1,assistant=2,system=3") ==
             read("d.csv", "question,answer,system\na,b,\nc,d,S\ne,f,"));
}

BOOST_AUTO_TEST_CASE(what_may_not_be_meant_is_said) {
  const char* both = R"({"instruction": "Q", "output": "A", "text": "Q A"})";
  BOOST_TEST(read("d.jsonl", both) == read("d.csv", "id,Text\n1,Q A"));
  BOOST_TEST(contains(notices_of("d.jsonl", both), R"("text" is learnt, and "output" beside it is ignored)"));
  BOOST_TEST(contains(notices_of("d.csv", "prompt,completion\nQ,A"), "without the chat template"));
  BOOST_TEST(contains(notices_of("d.csv", "question,answer\r\"Q\rR\",A\rQ,\r,A\r"),
                      "empty: 2, the first in line 4"));
  for (const char* text : {"text\na\u00A0b", "text\ncafe\u0301"})
    BOOST_TEST(contains(notices_of("d.csv", text), "used as they are: 1, the first in line 2"));
  BOOST_TEST(read("d.csv", "text\na, b\n\"c\"") == read("d.json", R"([{"text": "a, b"}, {"text": "c"}])"));
  BOOST_TEST(notices_of("d.csv", "question,answer\nOù,A").empty());
}

BOOST_AUTO_TEST_CASE(an_ambiguous_or_broken_file_is_refused_with_its_place) {
  const std::pair<SavedFile, const char*> cases[] = {
      {{"d.csv", "Title\n\nFrage;Antwort\na, b;c\nd;text\n"},
       R"(d.csv: line 3: it is not clear what to learn: the columns are "Frage", "Antwort")"},
      {{"d.csv", "text,label\na,b"}, R"(the columns are "text", "label")"},
      {{"d.csv", "problem,solution,answer\na,b,c"},
       R"(each of "solution", "answer" could be the field assistant)"},
      {{"d.csv", "question,answer,answer\na,b,c", "assistant=answer"}, R"(each of "answer", "answer")"},
      {{"d.csv", "q,a\nb,c", "user=q,assistant=b2"}, R"(there is no column "b2": the columns are "q", "a")"},
      {{"d.csv", "question,answer\nb,c", "system=s"}, R"(no record has the column "s")"},
      {{"d.csv", "question,answer\nb,c", "user=1,assistant=2"}, "looks like a header"},
      {{"d.csv", "question,answer,\na,b\nHi,Well, hello\n"}, "line 3: its cell 3 is in no column"},
      {{"d.csv", "a,b\nHi,Well, hello\nc,d\n", "user=1,assistant=2"}, "line 2: its cell 3 is in no column"},
      {{"d.csv", "prompt,completion\n\"[{'role': 'user', 'content': 'a'}]\",b"}, "line 2: prompt: "},
      {{"d.csv", "prompt,response\n\"[ {\"\"role\"\": \"\"user\"\"} ]\",b"}, "prompt: expected a string"},
      {{"d.jsonl", R"({"prompt": [{"role": "user", "content": "a"}], )"
                   R"("completion": [{"role": "assistant", "content": "b", "weight": 0}]})"},
       "all of a completion is learnt"},
      {{"d.csv", "question,answer\na,b\nc\n"}, R"(line 3: it ends before the column "answer")"},
      {{"d.csv", "question,answer\na,\"b\nc,d\n"}, "line 2: a cell starts with a quote that is never closed"},
      {{"d.tsv", "question\tanswer\na\t\"b\" c\nd\t\"e\"\n"},
       "line 2: a cell that starts with a quote must end"},
      {{"d.csv", "question,answer\na,caf\xE9\n"}, "line 2: not UTF-8"},
      {{"d.csv", "\xFF\xFEq"}, "line 1: not UTF-8"},
      {{"d.csv", "question,answer\n"}, "nothing to learn"},
      {{"d.csv", "\n,\n"}, "nothing to learn"},
      {{"d.json", " [ ] "}, "nothing to learn"},
      {{"d.json", R"([{"text": "a"}, {"prompt": "a", "chosen": "b"}])"},
       R"(line 1, item 2: it is not clear what to learn: the columns are "prompt", "chosen")"},
      {{"d.json", "[{\"text\": \"a\"},\n{\n\"text\": NaN}]"},
       "line 3, item 2: not valid JSON: it has no NaN"},
      {{"d.json", R"([{"text": "a"} {"text": "b"}])"}, "item 1: not valid JSON: more follows"},
      {{"d.json", R"([{"text": "a"},])"}, "a comma must not come before ']'"},
      {{"d.json", R"([{"text": "a"},,{"text": "b"}])"}, "expected an item"},
      {{"d.json", R"([{"text": "a"}, )"}, "it ends early"},
      {{"d.json", R"([{"text": "a"})"}, "it ends early"},
      {{"d.json", "[{\"text\": \"a\"}]\n[{\"text\": \"b\"}]"},
       "line 2: not valid JSON: more follows the end"},
      {{"d.jsonl", R"({"conversations": [{"from": "Ann", "value": "a"}]})"}, R"(found "Ann")"},
      {{"d.jsonl", R"({"prompt": [{"role": "user", "content": "a"}], "completion": "b"})"},
       "completion: expected a list"},
      {{"d.jsonl", R"({"instruction": "a", "output": "b", "history": [["c"]]})"},
       "a question and its answer"},
      {{"d.csv", "", "who=a"}, "expected FIELD=COLUMN, found 'who=a'"},
      {{"d.csv", "", "text=a,user=b"}, "no form of record has these fields together"}};
  for (const auto& item : cases)
    BOOST_TEST(
        fails_with(item.second, [&] { read(item.first.name, item.first.content, item.first.columns); }));
}

BOOST_AUTO_TEST_CASE(a_gguf_file_prompts_a_chat_as_at_inference) {
  EncoderOptions gguf = options();
  gguf.folder = fixture("gguf/tokenizers/llama2.gguf");
  const RecordEncoder encoder(gguf);
  const Sample sample = Dataset(write("d.csv", "question,answer\nQ,A"), encoder, 1).at(0).front();
  const std::vector<TokenId> prompt =
      Language(gguf.folder, true).encode(std::vector<ChatMessage>{{"user", "Q"}});
  BOOST_TEST(
      std::ranges::equal(std::span(sample.tokens).first(sample.size() - sample.labelled() + 1), prompt));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
