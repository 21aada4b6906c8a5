#pragma once

#include <string>

#include "model/family.hpp"
#include "model/model.hpp"
#include "train/start/lora.hpp"

namespace ck {

/// The model that a run starts from. Matrices that are to be trained are fp32 or bf16. It always has weights.
struct BaseModel {
  Model model;
  bool from_scratch = false;
  /// Stands for the config and for the seed of new weights.
  std::string description;
  /// Opening its checkpoint gives this very model, so an adapter can name that as its base.
  bool has_a_name = false;
  /// It is the text of a multimodal model.
  bool is_wrapped = false;
  /// Its weights come from a GGUF file, and no config describes it.
  bool is_gguf = false;
  /// The quantised dtype that was asked for, or else the one that most weights have, if any has one.
  std::optional<DType> quantized;
  /// The folder of the adapter that is to be trained further. `model` is without it.
  fs::path adapter;
  /// As its config asks.
  std::vector<Dropout> dropouts;

  /// `quantized`, or else bf16 if any matrix is.
  DType precision() const;
  /// Of the description and the stored weights, all of which it reads.
  std::string digest() const;
};

/// A model without weights gets new ones from `seed`. An adapter is added into its weights, unless `lora`
/// describes that adapter. Refuses what cannot be trained. With `lora`, the weights may
/// have any dtype.
BaseModel open_base_model(const std::string& name, const ModelOptions& options, uint64_t seed,
                          const std::optional<LoraOptions>& lora = {});

}  // namespace ck
