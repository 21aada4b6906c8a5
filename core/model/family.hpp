// All that ckernel knows of a family of models. Each has one file in families/.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/decoder.hpp"

namespace ck {

class Json;
namespace gguf {
class Settings;
struct Description;
}  // namespace gguf

/// How transformers draws a new weight.
enum class Initial {
  /// A matrix is normal, a bias zeros, and any other vector ones.
  normal,
  /// The padding token's row is zeros.
  zero_padding_row,
  /// The deviation is divided by the root of the number of branches that add to the residual stream.
  narrowed_by_depth,
  ones,
  /// The logarithms of numbers that are uniform from 0.01 to 16.
  log_of_uniform,
  /// The logarithms of 1, 2, 3 and so on.
  log_of_count,
};

/// What holds a part's weight in transformers.
enum class Holder {
  module,
  /// It is no module of its own, so its tensor has no ".weight", and "_bias" for ".bias".
  parameter,
  /// A module whose matrix is [channels, 1, taps].
  convolution,
};

/// A part of the model that has weights.
struct Part {
  /// As its block calls it.
  std::string_view name;
  /// Its tensors, without ".weight" or ".bias"; a checkpoint may leave out the first, and have "_bias" for
  /// the second. {} stands for the layer's number, and a further one for the number of a piece, such as an
  /// expert. Empty for a format that never has the part. Later rows of the same name give other spellings.
  std::string_view safetensors;
  std::string_view gguf;
  /// The matrix is [in, out] in safetensors.
  bool transposed = false;
  /// It gets an adapter when no targets are named.
  bool lora = false;
  Initial initial = Initial::normal;
  Holder holder = Holder::module;
};

/// A rate in the config.
struct Dropout {
  /// On attention's weights, on what goes into the first layer, or on what is added to the residual stream.
  enum class Place { attention, embedding, branches };

  std::string_view key;
  Place place = Place::attention;
  /// In a family, the default.
  double rate = 0;
};

/// A multimodal model, whose `text_config` describes the text model.
struct Wrapper {
  std::string_view name;
  /// Where neither config says whether the head is tied.
  bool tied_head = false;
  /// Published checkpoints have a head all the same.
  bool has_own_head = false;
};

enum class Format { safetensors, gguf };

struct Family {
  /// The `model_type` of its config.json.
  std::string_view name;
  /// Other types that are read in the same way.
  std::vector<std::string_view> other_names;
  /// Where several families have a wrapper, the type in its `text_config` decides, or else the first does.
  std::vector<Wrapper> wrappers;
  /// Defaults are those of transformers' class. Neither reader sets the decoder's family, parts or dtype.
  Decoder (*read_config)(const Json& config) = nullptr;
  /// Otherwise a config that has `per_layer_config` is refused.
  bool reads_per_layer_config = false;
  /// Both are empty if its GGUF files pass for another family's.
  std::string_view gguf_architecture;
  /// One more that `read_gguf` reads.
  std::string_view other_gguf_architecture;
  /// Where families share an architecture: the key under it that only this one's files turn on.
  std::string_view gguf_mark;
  Decoder (*read_gguf)(gguf::Settings& settings) = nullptr;
  /// The reverse, in any family's architecture. Null if there is none for its models.
  void (*write_gguf)(gguf::Description& out) = nullptr;
  /// Its head for sequence classification. Null for a family whose models cannot be encoders.
  Readout (*read_classifier)(const Json& config, const Decoder& model, int64_t labels) = nullptr;
  /// As in `EncoderSettings`, for its rerankers.
  std::string_view pair_template;
  std::string_view pair_prompt;

  std::vector<Part> parts;
  /// transformers puts this before all tensors but the head. A checkpoint or a part may leave it out.
  std::string_view body_prefix;
  /// The ends of the names of tensors that may be stored, and are no weights.
  std::vector<std::string_view> derived_tensors;
  /// The starts of the names of heads that an encoder's checkpoint may hold, whether or not they are used.
  std::vector<std::string_view> other_heads;
  std::vector<Dropout> dropouts;

  /// Takes the rows of those parts that it does not name itself.
  void add_missing_parts(std::span<const Part> usual);
  StoredParts stored_parts(Format format) const;
  /// Gives a model that one of its readers has described the family's name and tensors.
  void claim(Decoder& decoder, Format format) const;
  /// The part that a safetensors tensor belongs to, or null.
  const Part* part_with(std::string_view tensor) const;
};

/// The name that a safetensors tensor of a multimodal checkpoint has in the text model alone.
std::string unwrapped_name(std::string_view tensor);
/// The names that a checkpoint may have for the family's tensor `name`, which is the first.
std::vector<std::string> spellings_of(const std::string& name, std::string_view body_prefix);

using Families = std::span<const Family>;

Families all_families();
/// The one of that name. For any other name all of them, as a graph that someone wrote may follow any.
Families families_named(std::string_view name);
/// The same for the graph's `meta.family`.
Families families_of(const Graph& graph);
/// The first part that any of them has for a safetensors tensor, or null.
const Part* find_part(Families candidates, std::string_view tensor);

}  // namespace ck
