// How a repository is named, and which names are safe in a path of the cache.
#pragma once

#include <string>
#include <string_view>

namespace ck {

inline constexpr std::string_view hub_prefix = "hf:";

inline bool is_hub_name(std::string_view name) { return name.starts_with(hub_prefix); }

namespace hub {

struct Name {
  std::string repository;
  std::string revision;
  /// A path within the repository, or empty for a model of several files.
  std::string gguf_file;
  /// Such as Q4_K_M, which stands for one of the repository's GGUF files. Empty for none.
  std::string tag;

  bool is_gguf() const { return !gguf_file.empty() || !tag.empty(); }
};

/// `text` is `hf:ORG/NAME[/FILE.gguf|:TAG][@REVISION]`. The tag may also come last.
Name parse_name(std::string_view text);

bool is_hex(std::string_view text, size_t digits);
inline bool is_commit(std::string_view text) { return is_hex(text, 40); }
/// Whether `text` is safe as one part of a path: letters, digits and `punctuation`, and no dot first.
bool is_word(std::string_view text, std::string_view punctuation);
/// Whether `file` stays within the folder that it starts from.
bool is_inner_path(std::string_view file);

}  // namespace hub
}  // namespace ck
