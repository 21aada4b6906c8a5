#pragma once

#include "helpers/command.hpp"
#include "helpers/testing.hpp"
#include "support/json.hpp"

namespace ck::test {

using Words = std::vector<std::string>;
using Ids = std::vector<int64_t>;

/// Runs one of the built commands, which is the first word.
Outcome call(Words words, std::string_view input = "");
/// The same with --json. It has to succeed.
Json call_for_json(Words words, std::string_view input = "");
/// For BOOST_TEST: whether the command ends with `code` and says `part` on standard error.
boost::test_tools::assertion_result exits_with(int code, std::string_view part, const Words& words);

Ids ids_of(const Json& list);

}  // namespace ck::test
