#pragma once

#include <vector>

#include "helpers/chat_families.hpp"
#include "inputs.hpp"

namespace ck::fuzz {

/// One for each of chat_families().
inline const std::vector<Language>& family_languages() {
  static const std::vector<Language> languages = [] {
    std::vector<Language> all;
    for (const test::ChatFamily& family : test::chat_families())
      all.push_back(test::language_of(family, fixture("tokenizers/llama3/tokenizer.json"), empty_folder()));
    return all;
  }();
  return languages;
}

}  // namespace ck::fuzz
