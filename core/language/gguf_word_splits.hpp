// What the values of tokenizer.ggml.pre stand for. A file holds the name alone.
#pragma once

#include <string_view>
#include <vector>

#include "formats/gguf/file.hpp"

namespace ck::gguf {

struct WordSplit {
  std::vector<std::string_view> names;
  /// Each cuts the words of the one before.
  std::vector<std::string_view> patterns;
  bool ignore_merges = false;
  bool adds_bos = false;
};

/// Fails on an unknown name, since a guess would give other ids than the model was trained on.
WordSplit word_split(const File& file);

}  // namespace ck::gguf
