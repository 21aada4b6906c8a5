#include "common/terminal_text.hpp"

#include <unistd.h>

#include <cstdlib>

#include <fmt/core.h>

#include "support/utf8.hpp"

namespace ck::cli {

std::string shown_on(int descriptor, std::string_view text) {
  if (isatty(descriptor) == 0) return std::string(text);
  constexpr utf8::Range controls[] = {{0, 8}, {0xB, 0x1F}, {0x7F, 0x9F}};
  std::string shown;
  while (!text.empty()) {
    const utf8::Character next = utf8::front(text);
    if (!next.valid()) {
      shown += utf8::replacement_character;
    } else if (!utf8::contains(controls, next.code)) {
      shown += text.substr(0, next.size);
    } else if (next.code != '\r') {
      shown += fmt::format("\\u{:04x}", static_cast<uint32_t>(next.code));
    }
    text.remove_prefix(next.size);
  }
  return shown;
}

bool understands_escapes(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace ck::cli
