#include "hub/name.hpp"

#include <algorithm>
#include <cctype>

#include "support/error.hpp"
#include "support/file.hpp"

namespace ck::hub {
namespace {

bool is_path_of_words(const std::string& text, std::string_view punctuation) {
  const fs::path path = text;
  return !text.empty() && text.find("//") == std::string::npos &&
         std::ranges::all_of(path, [&](const fs::path& part) { return is_word(part.native(), punctuation); });
}

}  // namespace

Name parse_name(std::string_view text) {
  std::string rest(text.substr(hub_prefix.size()));
  Name name;
  if (const size_t colon = rest.find(':'); colon != std::string::npos) {
    const size_t size = std::min(rest.find('@', colon), rest.size()) - colon;
    name.tag = rest.substr(colon + 1, size - 1);
    rest.erase(colon, size);
    if (!is_word(name.tag, "._-+=,")) fail("expected hf:ORG/NAME:TAG, with a tag such as Q4_K_M");
  }
  const size_t at = rest.find('@');
  name.repository = rest.substr(0, at);
  name.revision = at == std::string::npos ? "main" : rest.substr(at + 1);
  if (name.repository.ends_with(".gguf") && std::ranges::count(name.repository, '/') > 1) {
    const size_t slash = name.repository.find('/', name.repository.find('/') + 1);
    name.gguf_file = name.repository.substr(slash + 1);
    name.repository.resize(slash);
    if (!is_path_of_words(name.gguf_file, "._-+=,") || !name.tag.empty())
      fail("expected hf:ORG/NAME/FILE.gguf");
  }
  if (!is_path_of_words(name.repository, "._-") || std::ranges::count(name.repository, '/') > 1 ||
      name.repository.find("--") != std::string::npos || !is_path_of_words(name.revision, "._-+=,")) {
    fail("expected hf:ORG/NAME or hf:ORG/NAME@REVISION or hf:ORG/NAME/FILE.gguf or hf:ORG/NAME:TAG");
  }
  return name;
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_word(std::string_view text, std::string_view punctuation) {
  const auto allowed = [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           punctuation.find(letter) != std::string_view::npos;
  };
  return !text.empty() && text.size() <= 128 && text.front() != '.' && std::ranges::all_of(text, allowed);
}

bool is_inner_path(std::string_view file) {
  const auto is_plain = [](const fs::path& part) {
    return !part.empty() && part != "/" && part != "." && part != "..";
  };
  return !file.empty() && file.front() != '/' && file.find('\0') == std::string_view::npos &&
         std::ranges::all_of(fs::path(file), is_plain);
}

}  // namespace ck::hub
