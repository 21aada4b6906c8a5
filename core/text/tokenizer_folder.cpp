#include "text/tokenizer_folder.hpp"

#include "support/error.hpp"

namespace ck {
namespace {

// A dangling link counts, so that reading it says what is wrong.
bool holds(const fs::path& folder, const char* name) {
  std::error_code error;
  return fs::symlink_status(folder / name, error).type() != fs::file_type::not_found;
}

}  // namespace

bool has_tokenizer(const fs::path& folder) {
  using namespace tokenizer_files;
  return holds(folder, whole) || holds(folder, sentencepiece) || holds(folder, vocabulary);
}

Tokenizer load_tokenizer(const fs::path& folder) {
  using namespace tokenizer_files;
  if (holds(folder, whole)) return Tokenizer::load(folder / whole);
  for (const char* name : {sentencepiece, vocabulary}) {
    if (!holds(folder, name)) continue;
    fail("{}: there is no {}, and {} is not read; save_pretrained in transformers converts it",
         folder.string(), whole, name);
  }
  fail("{}: there is no {}", folder.string(), whole);
}

}  // namespace ck
