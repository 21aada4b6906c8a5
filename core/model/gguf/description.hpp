// The reverse of Settings: what a family says of a model to have it written as a GGUF file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/gguf/metadata.hpp"
#include "model/gguf/settings.hpp"
#include "support/json.hpp"

namespace ck::gguf {

/// Row or column i of the file's tensor is that one of the weight. Empty for the weight's own order.
struct Reordering {
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
};

/// A family writes only the keys that llama.cpp applies too, or else adds a caveat. It need not check that
/// they say all: the file is read back, and refused unless it gives `model` again. Keys are those under the
/// architecture.
struct Description {
  /// A family changes it where the file holds the same model in another form.
  Decoder model;
  /// Where it came from: one of these is empty.
  std::optional<Json> source_config;
  Metadata source_metadata;

  Metadata metadata;
  /// Tensors that are no weights, by their names.
  ByName<std::vector<float>> vectors;
  /// These two are by the weights' names. A shape is given only where llama.cpp wants other axes.
  ByName<Reordering> reorderings;
  ByName<Shape> shapes;
  /// Warnings, for when it is known that the file can be written.
  std::vector<std::string> caveats;

  /// Comes first. Writes the sizes, the norm's epsilon and the window, as all architectures name them.
  void start(std::string_view architecture);
  std::string_view architecture() const { return metadata.at("general.architecture").string(); }
  std::string key(std::string_view name) const;

  void set_size(std::string_view name, int64_t value) { metadata.set_u32(key(name), value); }
  void set_number(std::string_view name, double value) { metadata.set_f32(key(name), value); }
  void set_boolean(std::string_view name, bool value) { metadata.set_boolean(key(name), value); }
  void set_string(std::string_view name, std::string_view value) { metadata.set_string(key(name), value); }
  /// One number if all layers have the same.
  void set_by_layer(std::string_view name, const std::vector<int32_t>& values);
  /// Nothing for a null.
  void set_rope(const Attention* attention, const RopeKeys& keys = {});
  /// Lists the layers that slide, unless all but those at `full_phase` of each `period` do.
  void set_sliding_layers(int64_t period, int64_t full_phase);
  /// How RoPE's frequencies are shared among the axes of an image. Only a program that shows it one cares.
  void set_rope_sections(std::vector<int32_t> usual);
  /// The source's entry, if it is a GGUF file that has it.
  void keep(std::string_view name);

  /// The first layer's that has one, or null.
  const Attention* attention() const { return mixer<Attention>(); }
  const Attention* attention_that_slides(bool slides) const;
  const Experts* experts() const;
  template <class Block>
  const Block* mixer() const {
    for (const Layer& layer : model.layers) {
      if (const auto* block = std::get_if<Block>(&layer.mixer)) return block;
    }
    return nullptr;
  }

  /// What `of` gives for each layer's attention, and a zero for a layer without.
  template <class T>
  std::vector<T> of_attention(const auto& of) const {
    std::vector<T> values;
    for (const Layer& layer : model.layers) {
      const auto* block = std::get_if<Attention>(&layer.mixer);
      values.push_back(block == nullptr ? T() : static_cast<T>(of(*block)));
    }
    return values;
  }
  std::vector<bool> sliding_layers() const;
};

}  // namespace ck::gguf
