#include "helpers/commands.hpp"

#include "support/error.hpp"

namespace ck::test {

Outcome call(Words words, std::string_view input) {
  words.front() = program(words.front());
  return run(words, input);
}

Json call_for_json(Words words, std::string_view input) {
  words.emplace_back("--json");
  const Outcome outcome = call(words, input);
  if (outcome.code != 0) fail("exit code {}: {}", outcome.code, outcome.err);
  return Json::parse(outcome.out, words.front());
}

boost::test_tools::assertion_result exits_with(int code, std::string_view part, const Words& words) {
  const Outcome outcome = call(words);
  if (outcome.code == code) return contains(outcome.err, part);
  boost::test_tools::assertion_result result(false);
  result.message() << "exit code " << outcome.code << ": " << outcome.err;
  return result;
}

Ids ids_of(const Json& list) {
  Ids ids;
  for (const Json& item : list.items()) ids.push_back(item.integer());
  return ids;
}

}  // namespace ck::test
