#include "model/family.hpp"

#include <algorithm>

#include "ir/graph.hpp"

namespace ck {
namespace {

/// The tensor's name as a `Part` would give it.
std::string part_pattern(std::string_view tensor) {
  std::string pattern(tensor.substr(0, tensor.rfind('.')));
  for (size_t start = 0; start < pattern.size();) {
    const size_t end = std::min(pattern.find('.', start), pattern.size());
    if (end > start && pattern.find_first_not_of("0123456789", start) >= end)
      return pattern.replace(start, end - start, "{}");
    start = end + 1;
  }
  return pattern;
}

}  // namespace

StoredParts Family::stored_parts(Format format) const {
  const bool is_gguf = format == Format::gguf;
  StoredParts stored;
  for (const Part& part : parts) {
    const std::string_view tensor = is_gguf ? part.gguf : part.safetensors;
    if (!tensor.empty())
      stored.emplace(part.name, StoredPart{std::string(tensor), part.transposed && !is_gguf});
  }
  return stored;
}

const Part* Family::part_with(std::string_view tensor) const {
  const std::string pattern = part_pattern(tensor);
  const std::string prefixed = std::string(body_prefix) + pattern;
  const auto found = std::ranges::find_if(parts, [&](const Part& part) {
    return !part.safetensors.empty() && (part.safetensors == pattern || part.safetensors == prefixed);
  });
  return found == parts.end() ? nullptr : &*found;
}

Families families_named(std::string_view name) {
  const Families all = all_families();
  const auto found = std::ranges::find(all, name, &Family::name);
  return found == all.end() ? all : Families(found, 1);
}

Families families_of(const Graph& graph) {
  const auto entry = graph.meta.find("family");
  const auto* name = entry == graph.meta.end() ? nullptr : std::get_if<std::string>(&entry->second);
  return name == nullptr ? all_families() : families_named(*name);
}

const Part* find_part(Families candidates, std::string_view tensor) {
  for (const Family& family : candidates) {
    if (const Part* part = family.part_with(tensor)) return part;
  }
  return nullptr;
}

}  // namespace ck
