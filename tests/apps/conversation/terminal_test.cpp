// What reaches the terminal, and the state in which it is left.
#include <csignal>

#include "chatting.hpp"
#include "support/utf8.hpp"

namespace ck::test {

BOOST_FIXTURE_TEST_SUITE(terminal, Chatting)

BOOST_AUTO_TEST_CASE(control_characters_of_the_model_are_spelled_out_at_a_terminal_alone) {
  const std::string answer = "a\033]0;title\007\033[2J\u009B1m\b\177\tz";
  const std::string spelled = "a\\u001b]0;title\\u0007\\u001b[2J\\u009b1m\\u0008\\u007f\tz";
  script(answer);
  start();
  BOOST_TEST(contains(enter("hi"), spelled));
  BOOST_TEST((said_by("assistant") == Words{answer}));
  BOOST_TEST(contains(PseudoTerminal(command({"-phi"})).read_to("[prompt"), spelled));
  const std::string json = PseudoTerminal(command({"-phi", "--json"})).read_to("}\n");
  BOOST_TEST(contains(json, "\\u009b"));
  BOOST_TEST(Json::parse(json, "the output").at("text").string() == answer);
  BOOST_TEST(run(command({"-phi"})).out == answer + "\n");
}

BOOST_AUTO_TEST_CASE(so_are_those_in_the_errors_of_its_template) {
  model.write("chat_template.jinja", "{{ raise_exception('no\033[2J') }}");
  start();
  BOOST_TEST(contains(enter("hi"), "no\\u001b[2J"));
}

BOOST_AUTO_TEST_CASE(reasoning_is_dimmed_or_else_marked) {
  script("<think>\nLet me see.\n</think>\n\nYes.");
  start();
  const std::string shown = utf8::replace_all(enter("hi"), "\033[22m\033[2m", "");
  BOOST_TEST(contains(shown, "\n\033[2mLet me see.\033[22m\n\nYes.\n"));
  BOOST_TEST((said_by("assistant") == Words{"Yes."}));
  for (const auto& [name, value] : {std::pair{"NO_COLOR", "1"}, std::pair{"TERM", "dumb"}}) {
    const ScopedEnv plain(name, value);
    start();
    BOOST_TEST(contains(enter("hi"), "\n<think>\nLet me see.\n</think>\n\nYes.\n"));
  }
}

BOOST_AUTO_TEST_CASE(a_file_for_the_output_gets_the_answers_alone) {
  script("Yes.");
  start({}, R"(exec "$@" > ~/answers)");
  enter("one");
  enter("two");
  BOOST_TEST(content_of(work.path() / "answers") == "Yes.\nYes.\n");
}

BOOST_AUTO_TEST_CASE(ctrl_c_stops_the_answer_and_keeps_what_has_come) {
  // It never ends its turn.
  model.write("generation_config.json", R"({"sequence_bias": [[[89], 100.0]]})");
  start();
  terminal->type("one\r");
  terminal->read_to("zzz");
  terminal->type("\003\003\003two\r");
  terminal->read_to("> two\nzzz");
  terminal->send_signal(SIGINT);
  terminal->read_to(next_prompt);
  BOOST_TEST((said_by("user") == Words{"one", "two"}));
  for (const std::string& answer : said_by("assistant")) BOOST_TEST(answer.starts_with("zzz"));
}

BOOST_AUTO_TEST_CASE(a_turn_that_is_stopped_before_its_answer_is_left_out) {
  start({"-n1"});
  terminal->type("one\r\003");
  terminal->read_to("this turn is left out");
  terminal->read_to(next_prompt);
  enter("two");
  BOOST_TEST((said_by("user") == Words{"two"}));
}

BOOST_AUTO_TEST_CASE(every_way_out_restores_it) {
  for (const char* keys : {"\004", "/exit\r"}) {
    start();
    BOOST_TEST(!terminal->is_restored());
    terminal->type(keys);
    BOOST_TEST(terminal->wait_for_end() == 0);
    BOOST_TEST(terminal->is_restored());
  }
  for (const int signal : {SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}) {
    for (const char* keys : {"typing", "answering\r"}) {
      start({}, R"(ulimit -c 0 && exec "$@")");
      terminal->type(keys);
      terminal->read_to("ing");
      terminal->send_signal(signal);
      BOOST_TEST(terminal->wait_for_end() == 128 + signal);
      BOOST_TEST(terminal->is_restored());
    }
  }
}

BOOST_AUTO_TEST_CASE(ctrl_z_restores_it_until_the_chat_goes_on) {
  start({"-n1"}, R"(set -m; "$@"; for i in 1 2; do echo stopped; read line; fg > /dev/null; done)");
  for (const std::string word : {"one", "two"}) {
    terminal->type(word);
    terminal->read_to(word);
    terminal->type("\032");
    terminal->read_to("stopped\n");
    BOOST_TEST(terminal->is_restored());
    terminal->type("\r");
    terminal->read_to("> one");
    BOOST_TEST(!terminal->is_restored());
  }
  enter("\033[D!");
  BOOST_TEST((said_by("user") == Words{"onetw!o"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
