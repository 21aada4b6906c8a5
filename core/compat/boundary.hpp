#pragma once

#include <cstdio>
#include <exception>

namespace ck::compat {

bool all_given(const auto*... pointers) { return ((pointers != nullptr) && ...); }

/// The whole of an exported function, whose signature has no place for a message. Returns 0 or -1.
int guard(const char* function, const auto& body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", function, error.what());
    return -1;
  }
}

}  // namespace ck::compat
