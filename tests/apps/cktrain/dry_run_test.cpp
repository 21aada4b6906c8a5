// Files as users have them, and what cktrain says of them before it trains.
#include "cktrain/training.hpp"

namespace ck::test {
namespace {

struct Preview : Training {
  Preview() {
    model = fixture("records/llama");
    write("words/tokenizer.json", content_of(fixture("tokenizers/smollm2/tokenizer.json")));
    write("words/tokenizer_config.json", R"({"eos_token": "<|im_end|>"})");
    write(
        "words/chat_template.jinja",
        "{% for m in messages %}{{ '<|im_start|>' + m.role + ':' + m.content + '<|im_end|>\\n' }}{% endfor %}"
        "{{ '<|im_start|>assistant:' if add_generation_prompt }}");
  }

  Words on(std::string_view name, std::string_view content, const Words& more) const {
    return Words{"cktrain",        model,    "--threads=1",       "--tokenizer",
                 path() / "words", "--data", write(name, content)} +
           more;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cktrain_dry_run, Preview)

BOOST_AUTO_TEST_CASE(each_form_of_the_same_examples_gives_the_same_loss) {
  const auto loss = [&](const char* name, const char* content, const Words& more = {}) {
    return call_for_json(on(name, content, Words{"--gradients=/dev/null"} + more)).at("loss").number();
  };
  const double expected = loss("a.json", R"([
      {"messages": [{"role": "user", "content": "Tide?\nNow"}, {"role": "assistant", "content": "Out, far."}]},
      {"messages": [{"role": "user", "content": "2+2"}, {"role": "assistant", "content": "4"}]}])");
  BOOST_TEST(expected == loss("b.jsonl", R"({"instruction": "Tide?", "input": "Now", "output": "Out, far."}
      {"conversations": [{"from": "human", "value": "2+2"}, {"from": "gpt", "value": "4"}]})"));
  BOOST_TEST(expected ==
             loss("c.csv", "Quiz\r\n\r\nQuestion;Answer\r\n\"Tide?\r\nNow\";Out, far.\r\n2+2;4\r\n"));
  BOOST_TEST(expected ==
             loss("d.tsv", "A\tQ\nOut, far.\t\"Tide?\nNow\"\n4\t2+2", {"--columns=user=Q,assistant=A"}));
  BOOST_TEST(
      expected ==
          loss("e.jsonl",
               R"({"prompt": "<|im_start|>user:2+2<|im_end|>\n<|im_start|>assistant:", "completion": "4"}
      {"prompt": "Tide?\nNow", "response": "Out, far."})"),
      boost::test_tools::tolerance(1e-6));
  BOOST_TEST(expected != loss("f.csv", "question,answer\n2+2,4"));
}

BOOST_AUTO_TEST_CASE(it_marks_what_is_learnt_and_writes_nothing) {
  const Words words =
      on("d.csv", "id,Question,Answer\n1,\"Où?\x1B[2J\n  learn > x\",\"a\nb\"\n", {"--dry-run"});
  const Outcome shown = call(words + Words{"--out", path() / "out"});
  BOOST_TEST(shown.code == 0);
  BOOST_TEST(contains(shown.out, R"(d.csv is read as a table with commas.
  Chats (1): user from "Question", assistant from "Answer"
  Ignored: "id"
)"));
  BOOST_TEST(contains(shown.out, R"(, 4 learnt
        | <|im_start|>user:Où?\u001b[2J\n
        |   learn > x<|im_end|>\n
        | <|im_start|>assistant:
  learn > a\n
  learn > b<|im_end|>

Steps: 1. Examples: 1.
Memory: about )"));
  BOOST_TEST(!fs::exists(path() / "out"));

  const Json fields = call_for_json(words);
  BOOST_TEST(fields.at("data").at("labelled_tokens").integer() == 4);
  BOOST_TEST(fields.at("first_examples").items().at(0).items().at(0).items().at(1).dump() ==
             R"({"learnt":true,"tokens":4,"text":"a\nb<|im_end|>"})");
  BOOST_TEST((fields.at("memory_bytes").integer() > 0 && fields.at("seconds").number() > 0));
}

BOOST_AUTO_TEST_CASE(without_a_tokenizer_it_shows_ids) {
  const fs::path file = write("ids.json", "[\n{\n\"input_ids\": [1, 2, 3], \"labels\": [-100, -100, 3]}]");
  BOOST_TEST(contains(call({"cktrain", model, "--data", file, "--dry-run"}).out, "| 1 2 \n  learn > 3 \n"));
}

BOOST_AUTO_TEST_CASE(unknown_columns_are_listed_with_the_option_that_names_them) {
  BOOST_TEST(exits_with(1, R"(the columns are "Q", "A"; choose with --columns user=NAME,assistant=NAME)",
                        on("d.csv", "Q,A\na,b", {"--dry-run"})));
  BOOST_TEST(exits_with(2, "--columns: expected FIELD=COLUMN",
                        on("d.csv", "Q,A\na,b", {"--dry-run", "--columns=Q,A"})));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
