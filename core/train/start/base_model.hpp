#pragma once

#include <string>

#include "model/model.hpp"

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

  /// `quantized`, or else bf16 if any matrix is.
  DType precision() const;
  /// Of the description and the stored weights, all of which it reads.
  std::string digest() const;
};

/// A model without weights gets new ones from `seed`, and an adapter is added into its weights. Refuses what
/// cannot be trained, and warns of dropout. Weights that stay `frozen` may have any dtype.
BaseModel open_base_model(const std::string& name, const ModelOptions& options, uint64_t seed,
                          bool frozen = false);

}  // namespace ck
