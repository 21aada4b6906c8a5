// What the double's compiler and its runtime share.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

/// The bytes of a compiled program are the address of one of these.
struct Binary {
  std::vector<uint64_t> input_sizes;
  std::vector<uint64_t> output_sizes;
  std::function<void(void* const* inputs, void* const* outputs)> run;
};

/// Writes a line for the call to standard error, and returns whether it is the one that TOPS_DOUBLE_FAIL
/// names.
inline bool fails(const std::string& call, const std::string& details = "") {
  std::fprintf(stderr, "call %s %s\n", call.c_str(), details.c_str());
  const char* chosen = std::getenv("TOPS_DOUBLE_FAIL");
  return chosen != nullptr && chosen == call;
}
