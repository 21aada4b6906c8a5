#include "helpers/testing.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(files)

BOOST_AUTO_TEST_CASE(an_uncommitted_write_leaves_the_old_file_and_nothing_else) {
  const TempDir dir;
  const fs::path path = dir.write("out", "old");
  OutputFile(path).write("new");
  BOOST_TEST(read_bytes(path, 100) == "old");
  BOOST_TEST(std::distance(fs::directory_iterator(dir.path()), {}) == 1);
}

BOOST_AUTO_TEST_CASE(of_two_writers_of_one_path_the_last_wins_whole) {
  const TempDir dir;
  OutputFile first(dir.path() / "out");
  OutputFile second(dir.path() / "out");
  first.write("the first text");
  second.write("second");
  first.commit();
  BOOST_TEST(read_bytes(dir.path() / "out", 100) == "the first text");
  second.commit();
  BOOST_TEST(read_bytes(dir.path() / "out", 100) == "second");
}

BOOST_AUTO_TEST_CASE(a_write_goes_through_a_symbolic_link) {
  const TempDir dir;
  const fs::path target = dir.write("target", "old");
  fs::create_symlink(target, dir.path() / "link");
  dir.write("link", "new");
  BOOST_TEST(read_bytes(target, 100) == "new");
}

BOOST_AUTO_TEST_CASE(a_file_that_is_replaced_keeps_its_permissions) {
  const TempDir dir;
  constexpr fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(dir.write("out", "old"), private_file);
  BOOST_TEST((fs::status(dir.write("out", "new")).permissions() == private_file));
}

BOOST_AUTO_TEST_CASE(failures_name_the_file_and_the_cause) {
  const TempDir dir;
  BOOST_TEST(
      fails_with("/dev/full: cannot write: No space left", [] { OutputFile("/dev/full").write("x"); }));
  BOOST_TEST(fails_with("absent: cannot open: No such file", [&] { read_bytes(dir.path() / "absent", 9); }));
  BOOST_TEST(fails_with("not a regular file", [&] { read_bytes(dir.path(), 9); }));
  BOOST_TEST(fails_with("5 B is over the limit of 4 B", [&] { read_bytes(dir.write("big", "12345"), 4); }));
}

BOOST_AUTO_TEST_CASE(a_size_that_rounds_to_a_thousand_takes_the_next_unit) {
  BOOST_TEST(format_bytes(999) == "999 B");
  BOOST_TEST(format_bytes(999'940) == "999.9 kB");
  BOOST_TEST(format_bytes(999'960) == "1.0 MB");
  BOOST_TEST(format_bytes(INT64_MAX) == "9.2 EB");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
