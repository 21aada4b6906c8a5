// The files that sentence-transformers keeps beside a model: modules.json, and those that it leads to.
#pragma once

#include <string>
#include <vector>

#include "formats/stored_tensors.hpp"
#include "model/family.hpp"
#include "support/json.hpp"

namespace ck::sentence_transformers {

inline constexpr const char* modules_file = "modules.json";
inline constexpr const char* model_settings_file = "config_sentence_transformers.json";
/// The first that is there counts. Early releases named it after the family.
inline constexpr const char* text_settings_files[] = {
    "sentence_bert_config.json", "sentence_roberta_config.json", "sentence_camembert_config.json",
    "sentence_xlm-roberta_config.json"};

struct Module {
  /// Its entry in modules.json.
  Json entry;
  /// The last name of its class, such as "Pooling". Empty for a class of another library.
  std::string kind;
  /// Within the model's folder. Empty for the folder itself.
  std::string path;

  bool has_weights() const { return kind == "Dense" || kind == "LayerNorm"; }
  /// The path of one of its files, from the model's folder.
  std::string file(const char* name) const { return (fs::path(path) / name).string(); }
};

/// Empty for a folder without modules.json.
std::vector<Module> list_modules(const fs::path& folder);

/// The modules' own tensors, named as in "2_Dense/linear.weight".
ByName<StoredTensor> list_module_tensors(const fs::path& folder);

/// Gives the model the readout and the parts of the folder's modules. `max_length` is 0 unless it is stated.
/// What changes the result and is not implemented is refused.
void read_modules(const fs::path& folder, const Json& config, const Family& family, Decoder& model);

}  // namespace ck::sentence_transformers
