#include "model/family.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/graph.hpp"

namespace ck {
namespace {

// The starts of names in a multimodal checkpoint, and in the text model alone.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> wrapped_starts{{
    {"model.language_model.", "model."},
    {"language_model.model.", "model."},
    {"language_model.lm_head", "lm_head"},
    {"language_model.", "model."},
}};

/// The tensor's name as a `Part` would give it.
std::string part_pattern(std::string_view tensor) {
  for (const std::string_view suffix : {".weight", ".bias", ".gamma", ".beta"}) {
    if (tensor.ends_with(suffix)) tensor.remove_suffix(suffix.size());
  }
  std::string pattern = unwrapped_name(tensor);
  for (size_t start = 0; start < pattern.size();) {
    size_t end = std::min(pattern.find('.', start), pattern.size());
    if (end > start && pattern.find_first_not_of("0123456789", start) >= end) {
      pattern.replace(start, end - start, "{}");
      end = start + 2;
    }
    start = end + 1;
  }
  return pattern;
}

}  // namespace

std::string unwrapped_name(std::string_view tensor) {
  for (const auto& [wrapped, alone] : wrapped_starts) {
    if (tensor.starts_with(wrapped)) return std::string(alone).append(tensor.substr(wrapped.size()));
  }
  return std::string(tensor);
}

std::vector<std::string> spellings_of(const std::string& name, std::string_view body_prefix) {
  const std::string plain = unwrapped_name(name);
  std::vector<std::string> names{name, plain};
  names.push_back(plain.starts_with(body_prefix) ? plain.substr(body_prefix.size())
                                                 : std::string(body_prefix) + plain);
  for (const auto& [wrapped, alone] : wrapped_starts) {
    if (plain.starts_with(alone)) names.push_back(std::string(wrapped) + plain.substr(alone.size()));
  }
  // A parameter that is no module of its own has no ".weight".
  for (const std::string& whole : std::vector(names)) {
    const std::string stem = whole.substr(0, whole.rfind('.'));
    if (whole.ends_with(".weight")) names.push_back(stem);
    if (whole.ends_with(".bias")) names.push_back(stem + "_bias");
    // The first BERTs have TensorFlow's names.
    if (stem.ends_with("LayerNorm")) names.push_back(stem + (whole.ends_with(".bias") ? ".beta" : ".gamma"));
  }
  return names;
}

void Family::add_missing_parts(std::span<const Part> usual) {
  const size_t own = parts.size();
  for (const Part& part : usual) {
    if (std::ranges::count(std::span(parts).first(own), part.name, &Part::name) == 0) parts.push_back(part);
  }
}

StoredParts Family::stored_parts(Format format) const {
  const bool is_gguf = format == Format::gguf;
  StoredParts stored;
  for (const Part& part : parts) {
    const std::string tensor(is_gguf ? part.gguf : part.safetensors);
    if (tensor.empty()) continue;
    const auto [entry, is_first] = stored.emplace(part.name, StoredPart{tensor, part.transposed && !is_gguf});
    if (!is_first) entry->second.other_names.push_back(tensor);
  }
  return stored;
}

void Family::claim(Decoder& decoder, Format format) const {
  decoder.family = name;
  decoder.parts = stored_parts(format);
  for (const std::string_view head : other_heads) {
    decoder.idle_tensors.emplace_back(head);
    decoder.idle_tensors.push_back(std::string(body_prefix).append(head));
  }
}

const Part* Family::part_with(std::string_view tensor) const {
  const std::string pattern = part_pattern(tensor);
  const std::string prefixed = std::string(body_prefix) + pattern;
  const std::string bare = pattern.substr(pattern.starts_with(body_prefix) ? body_prefix.size() : 0);
  const auto found = std::ranges::find_if(parts, [&](const Part& part) {
    return !part.safetensors.empty() &&
           (part.safetensors == bare || part.safetensors == pattern || part.safetensors == prefixed);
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
