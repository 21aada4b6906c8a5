// Keys and pastes, judged by the messages that they make.
#include <random>

#include "chatting.hpp"

namespace ck::test {
namespace {

const std::string up_key = "\033[A", down_key = "\033[B", left_key = "\033[D";

std::string pasted(const std::string& text) { return "\033[200~" + text + "\033[201~"; }

}  // namespace

BOOST_FIXTURE_TEST_SUITE(editing, Chatting)

BOOST_AUTO_TEST_CASE(arrows_and_their_kin_edit_and_other_keys_type_nothing) {
  start({"-n1"});
  enter("ac" + left_key + "b\033OC!");
  enter("xb\033[H\033[3~a\033[Fc");
  enter("one three\033[1;5Dtwo \033[4~ four five\027\177");
  enter("a\033[5~\033[15;2~\033OP\033[Z\033z");
  enter("a\tb\033\rc");
  BOOST_TEST((said_by("user") == Words{"abc!", "abc", "one two three four", "az", "a\tb\nc"}));
}

BOOST_AUTO_TEST_CASE(history_brings_messages_back_and_never_reaches_the_disk) {
  start({"-n1"}, R"(cd && exec "$@")");
  enter("first");
  enter(pasted("second\rof two rows"));
  enter(up_key + up_key + up_key + "!");
  enter(up_key + up_key);
  enter("new" + up_key + down_key + down_key);
  enter("\022irst!");
  BOOST_TEST((said_by("user") ==
              Words{"first", "second\nof two rows", "first!", "second\nof two rows", "new", "first!"}));
  terminal->type("\004");
  BOOST_TEST(terminal->wait_for_end() == 0);
  fs::remove(work.path() / "said.json");
  BOOST_TEST(fs::is_empty(work.path()));
}

BOOST_AUTO_TEST_CASE(up_and_down_move_among_the_rows_of_a_message) {
  start({"-n1"});
  enter(pasted("abc\rd\refg") + up_key + "1" + up_key + "2" + down_key + down_key + "3");
  BOOST_TEST((said_by("user") == Words{"ab2c\nd1\nef3g"}));
}

BOOST_AUTO_TEST_CASE(text_is_utf8_in_the_c_locale_too) {
  start({"-n1"});
  BOOST_TEST(contains(enter("é£ß中🙂文" + left_key + "\177😀"), "é£ß中"));
  enter("caf\xE9 \xFF.");
  BOOST_TEST((said_by("user") == Words{"é£ß中😀文", "caf\uFFFD \uFFFD."}));
}

BOOST_AUTO_TEST_CASE(a_paste_is_one_turn_with_its_tabs_and_any_ends_of_lines) {
  start({"-n1"});
  enter("See: " + pasted("a\tb\r\r\tc\r\nd\n/exit\r\033[A\004é\r") + "Why?");
  BOOST_TEST((said_by("user") == Words{"See: a\tb\n\n\tc\nd\n/exit\n\033[A\004é\nWhy?"}));
}

BOOST_AUTO_TEST_CASE(long_lines_stay_whole_when_typed_pasted_or_set_aside) {
  const std::string line = std::string(2500, 'a') + std::string(2500, 'b');
  start({"-n1"});
  enter(line);
  enter("/clear");
  enter(up_key + up_key);
  BOOST_TEST((said_by("user") == Words{line}));
  enter("/clear");
  enter(pasted(line) + up_key + down_key);
  BOOST_TEST((said_by("user") == Words{line}));
}

BOOST_AUTO_TEST_CASE(what_is_pasted_during_an_answer_waits_as_one_turn) {
  const std::string text = std::string(4200, 'x') + "\ny";
  start({"-n200"});
  terminal->type("first\r" + pasted(text) + "\r");
  BOOST_TEST((said_by("user") == Words{"first", text}));
}

BOOST_AUTO_TEST_CASE(ctrl_c_clears_the_line_and_ctrl_d_ends_only_an_empty_one) {
  start({"-n1"});
  for (const std::string& keys :
       Words{"", "typed" + left_key, "\033", "\033[", "\033[200~cut off", "\xE4", "\022"}) {
    terminal->type(keys + "\003");
    terminal->read_to(next_prompt);
  }
  enter("ab" + left_key + "\004");
  terminal->type("a slip\003");
  terminal->read_to("^C\n> ");
  enter(up_key);
  BOOST_TEST((said_by("user") == Words{"a", "a slip"}));
  terminal->type("\004");
  BOOST_TEST(terminal->wait_for_end() == 0);
}

BOOST_AUTO_TEST_CASE(random_keys_edit_as_they_would_a_list_of_characters) {
  const Words characters{"a", "b", " ", "é", "中", "🙂", "\t"};
  std::mt19937 random(1);
  start({"-n1"});
  Words expected;
  for (int message = 0; message < 10; ++message) {
    std::string keys;
    Words line;
    auto cursor = line.begin();
    for (int i = 0; i < 200; ++i) {
      const size_t choice = random() % (characters.size() + 4);
      if (choice < characters.size()) {
        keys += random() % 2 == 0 ? characters[choice] : pasted(characters[choice]);
        cursor = line.insert(cursor, characters[choice]) + 1;
      } else if (choice % 2 == 0 && cursor != line.begin()) {
        const bool erases = random() % 2 == 0;
        keys += erases ? "\177" : left_key;
        cursor = erases ? line.erase(cursor - 1) : cursor - 1;
      } else if (cursor != line.end()) {
        const bool erases = random() % 2 == 0;
        keys += erases ? "\033[3~" : "\033[C";
        cursor = erases ? line.erase(cursor) : cursor + 1;
      }
    }
    enter(keys);
    expected.push_back(fmt::format("{}", fmt::join(line, "")));
  }
  BOOST_TEST(said_by("user") == expected, boost::test_tools::per_element());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
