// /clear, /system, /save and the rest.
#include "chatting.hpp"

namespace ck::test {

BOOST_FIXTURE_TEST_SUITE(commands, Chatting)

BOOST_AUTO_TEST_CASE(clear_keeps_the_system_message_and_system_keeps_the_turns) {
  start({"-n1", "--system=Be brief."});
  enter("one");
  enter("/clear ");
  enter("two");
  BOOST_TEST(contains(enter("/system"), "\nBe brief.\n"));
  enter("/system Be kind.\033\rAlways.");
  BOOST_TEST((said_by("system") == Words{"Be kind.\nAlways."}));
  enter("/system off");
  BOOST_TEST(said_by("system").empty());
  BOOST_TEST((said_by("user") == Words{"two"}));
}

BOOST_AUTO_TEST_CASE(a_system_message_that_could_never_work_is_refused) {
  start({"-n1", "--context=100", "--system=Be brief."});
  BOOST_TEST(contains(enter("/system " + std::string(300, '7')), "but the context holds 100"));
  enter("hi");
  BOOST_TEST((said_by("system") == Words{"Be brief."}));
}

BOOST_AUTO_TEST_CASE(a_mistyped_command_is_told_from_a_path) {
  start({"-n1"});
  BOOST_TEST(contains(enter("/help"), "/save FILE"));
  BOOST_TEST(contains(enter("/claer"), "/claer is not a command"));
  BOOST_TEST(contains(enter("/sytem Be brief."), "/sytem is not a command"));
  const Words messages{"/etc/hosts", "/etc holds what?", "/* a comment */", " /exit", "/no_think hi"};
  for (const std::string& message : messages) enter(message);
  BOOST_TEST(contains(enter("/clear the table"), "/clear takes nothing after it"));
  BOOST_TEST(said_by("user") == messages, boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(a_saved_chat_is_read_by_ckrun_and_cktrain) {
  script("Yes.");
  start({"--system=Be brief."});
  enter("Say \"é\"\033\rtwice");
  enter("Again");
  enter("/save ~/my chat.json");
  const std::string file = work.path() / "my chat.json";
  const Json asked = Json::parse(run(command({"--messages", file, "--json", "-n0"})).out, "the output");
  const Ids prompt = ids_of(asked.at("prompt_tokens"));
  const std::string text =
      load_tokenizer(model.path()).decode(std::vector<TokenId>(prompt.begin(), prompt.end()));
  BOOST_TEST(contains(text, "system:Be brief.user:Say \"é\"\ntwiceassistant:Yes.user:Againassistant:Yes."));
  BOOST_TEST(exits_with(0, "1 examples read as JSON Lines",
                        {"cktrain", model.path(), "--random-weights=1", "--threads=1", "--steps=1", "--data",
                         file, "--out", work.path() / "tuned"}));
}

BOOST_AUTO_TEST_CASE(saving_replaces_nothing_unasked_and_a_failure_loses_nothing) {
  const fs::path file = work.write("chat.json", "precious");
  start({"-n1"});
  BOOST_TEST(contains(enter("/save ~/new.json"), "nothing to save"));
  enter("hi");
  BOOST_TEST(contains(enter("/save"), "needs a file's name"));
  BOOST_TEST(contains(enter("/save ~/chat.json"), "replace it with /save! ~/chat.json"));
  BOOST_TEST(content_of(file) == "precious");
  BOOST_TEST(contains(enter("/save ~/absent/chat.json"), "No such file or directory"));
  BOOST_TEST(contains(enter("/save! /dev/full"), "No space left on device"));
  BOOST_TEST(contains(enter("/save ~/chat.pdf"), "a .json file is written"));
  BOOST_TEST(
      contains(enter("/save! " + (model.path() / "config.json").string()), "would overwrite the input"));
  enter("/save! ~/chat.json");
  BOOST_TEST(Json::load(file).at("messages").items().at(0).at("content").string() == "hi");
}

BOOST_AUTO_TEST_CASE(without_a_template_each_line_is_continued_alone) {
  start({"--raw", "-n5"});
  enter("one");
  BOOST_TEST(contains(enter("two"), "[prompt: 3 tokens"));
  BOOST_TEST(contains(enter("/system Be brief."), "needs a chat template"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
