// What each fuzzer defines. docs/checking.md tells how to run them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.hpp"

namespace ck::fuzz {

/// The parser's files or folders, from the root of the tree. Their string literals are the dictionary.
std::vector<std::string> sources();
/// Inputs that `run` takes to its end.
std::vector<std::string> seeds();
/// It may throw an Error. Any other exception is a fault.
void run(std::string_view input);

/// For a step whose refusal does not keep the next from running.
void attempt(const auto& step) {
  try {
    step();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a clean refusal is a right answer.
  }
}

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

}  // namespace ck::fuzz
