#pragma once

#include <array>
#include <string>
#include <string_view>

#include "support/split_mix.hpp"

namespace ck {

/// Runs of every class of character that tokenizers tell apart, in a fixed random order. Two ways to split
/// text that agree on it are taken to be the same. It begins and ends with a letter.
inline std::string probe_text() {
  constexpr auto pieces = std::to_array<std::string_view>(
      {" ",       " ",  " ",  "\n",  "\r",  "\t", "\u00A0", "\u3000", "a",  "the", "B",    "Of", "é",
       "e\u0301", "Ж",  "я",  "ǅ",   "ʰ",   "中", "あ",     "한",     "कि", "1",   "2024", "٣",  "½",
       "'",       "'s", "'T", "'re", "'ll", "'D", "'m",     "'ve",    ".",  ",",   "!",    "/",  "-",
       "_",       "(",  "$",  "+",   "<",   "`",  "|",      "’",      "。", "€",   "🙂"});
  constexpr int runs = 4000;
  std::string text = "a";
  for (int i = 0; i < runs; ++i) {
    const uint64_t bits = split_mix(0, i);
    const uint64_t repeats = (bits >> 32) % 4 == 0 ? 2 + (bits >> 40) % 4 : 1;
    for (uint64_t done = 0; done < repeats; ++done) text += pieces[bits % pieces.size()];
  }
  return text + "a";
}

}  // namespace ck
