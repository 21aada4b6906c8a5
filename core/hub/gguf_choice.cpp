#include "hub/gguf_choice.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include <fmt/core.h>

#include "support/ascii.hpp"
#include "support/file.hpp"

namespace ck::hub {
namespace {

constexpr std::string_view gguf_ending = ".gguf";
constexpr std::string_view first_part = "-00001-of-";
/// A 0 stands for any digit.
constexpr std::string_view part_ending = "-00000-of-00000.gguf";
constexpr int64_t max_file_bytes = int64_t{1} << 46;

bool is_part(std::string_view path) {
  const auto fits = [](char letter, char wanted) {
    return wanted == '0' ? letter >= '0' && letter <= '9' : letter == wanted;
  };
  return path.size() > part_ending.size() &&
         std::ranges::equal(path.substr(path.size() - part_ending.size()), part_ending, fits);
}

std::string_view stem_of(std::string_view path) {
  return path.substr(0, path.size() - (is_part(path) ? part_ending : gguf_ending).size());
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// An underscore may come before the words but not after them, as Q4_K is not Q4_K_M.
bool has_words(std::string_view text, std::string_view words) {
  const auto is_one_of = [](char letter, std::string_view letters) {
    return letters.find(letter) != letters.npos;
  };
  for (size_t at = text.find(words); at != text.npos; at = text.find(words, at + 1)) {
    const size_t end = at + words.size();
    if ((at == 0 || is_one_of(text[at - 1], "-./_ ")) && (end == text.size() || is_one_of(text[end], "-./ ")))
      return true;
  }
  return false;
}

/// Both are in lower case.
bool is_companion(std::string_view path, std::string_view repository) {
  constexpr std::array<std::string_view, 5> drafts{"draft", "mtp", "dflash", "dspark", "eagle3"};
  const std::string_view name = file_name_of(path);
  if (path.find("mmproj") != path.npos || name.find("imatrix") != name.npos) return true;
  // A model that has such a word in its own name has it in the repository's too.
  return std::ranges::any_of(drafts, [&](std::string_view word) {
    return has_words(path, word) && (name.starts_with(word) || !has_words(repository, word));
  });
}

/// From the best to the worst.
enum class Fit { whole_name, ending, ending_of_variant, elsewhere, none };

Fit fit_of(std::string_view path, std::string_view tag) {
  const std::string_view stem = stem_of(path);
  const std::string_view name = file_name_of(stem);
  if (tag == name || tag == file_name_of(path)) return Fit::whole_name;
  if (!has_words(stem, tag)) return Fit::none;
  if (!name.ends_with(tag)) return Fit::elsewhere;
  const std::string_view before = name.substr(0, name.size() - tag.size());
  if (!has_words(name.substr(before.size() - (before.empty() ? 0 : 1)), tag)) return Fit::elsewhere;
  // Unsloth has its own mixes, such as UD-Q4_K_M, beside the usual ones.
  return before.ends_with("-ud-") ? Fit::ending_of_variant : Fit::ending;
}

}  // namespace

std::vector<GgufModel> gguf_models(const Listing& files, std::string_view repository) {
  std::map<std::string, GgufModel> by_first_part;
  for (const auto& [path, content] : files) {
    if (!path.ends_with(gguf_ending) || is_companion(in_lower_case(path), in_lower_case(repository)))
      continue;
    std::string first = path;
    if (is_part(path)) first.replace(stem_of(path).size(), first_part.size(), first_part);
    std::optional<int64_t>& bytes = by_first_part.try_emplace(first, GgufModel{first, 0}).first->second.bytes;
    bytes = bytes && content.size ? std::optional(*bytes + std::min(*content.size, max_file_bytes))
                                  : std::nullopt;
  }
  std::vector<GgufModel> models;
  for (const auto& [path, model] : by_first_part) {
    // Some repositories hold the same model whole and in parts.
    if (!is_part(path) || !by_first_part.contains(fmt::format("{}{}", stem_of(path), gguf_ending)))
      models.push_back(model);
  }
  return models;
}

std::vector<GgufModel> with_tag(std::span<const GgufModel> models, std::string_view tag) {
  std::map<Fit, std::vector<GgufModel>> by_fit;
  for (const GgufModel& model : models)
    by_fit[fit_of(in_lower_case(model.path), in_lower_case(tag))].push_back(model);
  by_fit.erase(Fit::none);
  if (by_fit.empty()) return {};
  return by_fit.begin()->second;
}

std::string as_lines(std::span<const GgufModel> models) {
  std::string lines;
  for (const auto& [path, bytes] : models) {
    std::string shown = path;
    std::ranges::replace_if(shown, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, '?');
    lines += fmt::format("\n  {:>9}  {}", bytes ? format_bytes(*bytes) : "", shown);
  }
  return lines;
}

}  // namespace ck::hub
