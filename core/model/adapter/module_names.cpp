#include "model/adapter/module_names.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "formats/stored_tensors.hpp"
#include "model/family.hpp"
#include "support/error.hpp"

namespace ck::peft {
namespace {

/// An edited graph may read one layer's tensors in another.
int layer_in_name(std::string_view tensor) {
  tensor.remove_prefix(std::min(tensor.find_first_of("0123456789"), tensor.size()));
  int layer = 0;
  std::from_chars(tensor.data(), tensor.data() + tensor.size(), layer);
  return layer;
}

std::string_view suffix_of(std::string_view tensor) {
  for (const std::string_view suffix : {".weight", ".bias"}) {
    if (tensor.ends_with(suffix)) return suffix;
  }
  return {};
}

const Part* gguf_part_with(const Family& family, const Source& source) {
  for (const std::string& name : {source.tensor, module_of(source)}) {
    for (const Part& part : family.parts) {
      if (!part.gguf.empty() && StoredPart{std::string(part.gguf)}.in_layer(layer_in_name(name)) == name)
        return &part;
    }
  }
  return nullptr;
}

/// Rows of a part.
struct Place {
  std::string_view part;
  int64_t first_row = 0;
  int64_t total_rows = 0;
};

/// The place itself, and then where the rows lie if transformers joins or parts them otherwise.
std::vector<Place> regroupings(const Place& stored, const Source& source, int64_t rows) {
  const auto [part, first, total] = stored;
  if (part == "qkv" && source.run_rows != 0) return {{"q", first, 2 * rows}};
  if (part == "qkv" && total != 0) return {stored, {first == 0 ? "q" : first + rows == total ? "v" : "k"}};
  if (part == "qkv_gate") return {{first == 0 ? "qkv" : "delta_gate"}};
  if (part == "delta_beta_dt") return {{first == 0 ? "delta_beta" : "delta_dt"}};
  if (total != 0) return {stored};
  if (part == "q" || part == "k" || part == "v")
    return {stored, {"qkv", rows * (part == "q" ? 0 : part == "k" ? 1 : 2), 3 * rows}};
  if (part == "gate" || part == "up") return {stored, {"gate_up", part == "up" ? rows : 0, 2 * rows}};
  if (part == "shared_gate" || part == "shared_up")
    return {stored, {"shared_gate_up", part == "shared_up" ? rows : 0, 2 * rows}};
  return {stored};
}

/// Collects the places of one weight.
class Places {
 public:
  Places(const Graph& graph, const Buffer& weight)
      : graph_(graph),
        weight_(weight),
        stored_(source_of(weight.alias_of.empty() ? weight : BufferIndex(graph).at(weight.alias_of))) {}

  std::vector<Source> run() && {
    const Families candidates = families_of(graph_);
    for (const Family& family : candidates) {
      if (const Part* part = family.part_with(stored_.tensor)) {
        add_from_safetensors(family, *part);
      } else if (const Part* converted = gguf_part_with(family, stored_)) {
        add_from_gguf(family, *converted);
      }
      if (!found_.empty()) return std::move(found_);
    }
    const std::string_view body = candidates.size() == 1 ? candidates.front().body_prefix : "model.";
    stored_.tensor = unwrapped_name(stored_.tensor);
    if (!stored_.tensor.starts_with(body)) stored_.tensor.insert(0, body);
    return {stored_};
  }

 private:
  // A checkpoint may hold either half of a tied pair.
  Place place_in(const Part& part) const {
    Place place{part.name, stored_.first_row, stored_.total_rows};
    if (part.name != "embedding" && part.name != "head") return place;
    if (!weight_.alias_of.empty()) place.part = "head";
    if (std::ranges::count(graph_.buffers, weight_.name, &Buffer::alias_of) != 0) place.part = "embedding";
    return place;
  }

  void add_from_safetensors(const Family& family, const Part& part) {
    const Place place = place_in(part);
    // transformers renames a checkpoint's other spelling to the one that takes adapters.
    const auto takes_adapters = [&](const Part& row) { return row.name == part.name && row.lora; };
    const bool is_renamed = !part.lora && std::ranges::any_of(family.parts, takes_adapters);
    if (place.part == part.name && !is_renamed) add(part, place, suffix_of(stored_.tensor));
    add_spellings(family, place, suffix_of(stored_.tensor));
  }

  void add_from_gguf(const Family& family, const Part& part) {
    const bool is_whole_name =
        StoredPart{std::string(part.gguf)}.in_layer(layer_in_name(stored_.tensor)) == stored_.tensor;
    const std::string_view suffix = is_whole_name ? ".weight" : suffix_of(stored_.tensor);
    std::vector<Place> places = regroupings(place_in(part), stored_, graph_.shape_of(weight_).at(0));
    // Where there are delta layers, transformers' qkv is theirs alone.
    if (places.size() > 1 && std::ranges::count(family.parts, "delta_gate", &Part::name) != 0)
      std::erase_if(places, [](const Place& place) { return place.part == "qkv"; });
    // A family that joins the two has the separate parts only for its GGUF files.
    if (places.back().part == "gate_up" && std::ranges::count(family.parts, "gate_up", &Part::name) != 0)
      std::ranges::reverse(places);
    for (const Place& place : places) add_spellings(family, place, suffix);
    // Converters write a family as the one whose name it extends, if it needs no more than that has.
    for (const Family& other : all_families()) {
      if (other.name == family.name || !other.name.starts_with(family.name)) continue;
      for (const Place& place : places) {
        if (place.part != "qkv") add_spellings(other, place, suffix);
      }
    }
  }

  void add_spellings(const Family& family, const Place& place, std::string_view suffix) {
    for (const Part& part : family.parts) {
      if (part.name == place.part && !part.safetensors.empty()) add(part, place, suffix);
    }
  }

  void add(const Part& part, const Place& place, std::string_view suffix) {
    Source& source = found_.emplace_back(stored_);
    source.tensor = StoredPart{std::string(part.safetensors)}.in_layer(layer_in_name(stored_.tensor));
    source.tensor += suffix;
    source.first_row = place.first_row;
    source.total_rows = place.total_rows;
    source.transpose = part.transposed && weight_.shape.size() >= 2 && suffix != ".bias";
    source.interleaved_heads = 0;
  }

  const Graph& graph_;
  const Buffer& weight_;
  Source stored_;
  std::vector<Source> found_;
};

}  // namespace

std::vector<Source> sources_in_transformers(const Graph& graph, const Buffer& weight) {
  return Places(graph, weight).run();
}

std::optional<Spelling> Spelling::shown_by(std::string_view tensor) {
  constexpr Spelling older{"language_model.model.", "language_model.lm_head"};
  if (tensor.starts_with(wrapped_spelling.body)) return wrapped_spelling;
  if (tensor.starts_with(older.body) || tensor.starts_with(older.head)) return older;
  if (tensor.starts_with("language_model.")) return Spelling{.body = "language_model."};
  return std::nullopt;
}

std::string Spelling::of(std::string name) const {
  constexpr Spelling alone;
  if (name.starts_with(alone.body)) return name.replace(0, alone.body.size(), body);
  if (name.starts_with(alone.head)) return name.replace(0, alone.head.size(), head);
  return name;
}

bool is_in_tower(std::string_view tensor) {
  constexpr std::array starts{"vision_",       "visual.",      "audio_",
                              "embed_vision.", "embed_audio.", "multi_modal_projector."};
  if (constexpr Spelling alone; tensor.starts_with(alone.body)) tensor.remove_prefix(alone.body.size());
  return std::ranges::any_of(starts, [&](const char* start) { return tensor.starts_with(start); });
}

}  // namespace ck::peft
