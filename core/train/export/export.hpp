// What training leaves behind, in the forms that transformers and PEFT read.
//
// `model` is the one that was trained, without adapters: its graph gives the precision, and its weights
// are read where no parameter replaces them. A folder is made if it is missing, and files in it are
// replaced. Each file appears whole, and the config comes last.
#pragma once

#include <span>

#include "model/model.hpp"
#include "train/start/lora.hpp"
#include "train/step/trainer.hpp"

namespace ck {

/// A Hugging Face folder: bf16 if the graph's matrices are, and otherwise fp32. A graph that no
/// config.json describes is written as graph.json in its place.
void export_model(const fs::path& folder, const Model& model, std::span<const Parameter> parameters);

/// The same, with the adapters added into the matrices. It is always fp32, as most of an adapter's
/// changes are below half a step of bf16. It is for new adapters alone.
void export_merged_model(const fs::path& folder, const Model& model, const Lora& lora,
                         std::span<const Parameter> parameters);

/// adapter_model.safetensors and adapter_config.json. An earlier adapter keeps its settings and its other
/// tensors.
void export_adapter(const fs::path& folder, const Model& model, const Lora& lora,
                    std::span<const Parameter> parameters);

/// export_merged_model, with the adapters that export_adapter has left in `adapter_folder`.
void merge_exported_adapter(const fs::path& folder, const Model& model, const Lora& lora,
                            const fs::path& adapter_folder);

/// For a model from a GGUF file, which has no config: the same as one such file in `folder`, also fp32.
void merge_into_gguf(const fs::path& folder, const Model& model, const fs::path& adapter_folder);

/// Whether a model has been exported there, in any form.
bool holds_export(const fs::path& folder);

/// What to give as MODEL for a folder that was exported: its GGUF file or graph.json, or else itself.
fs::path exported_name(const fs::path& folder);

/// As fp32, under the names and in the layouts of the checkpoint's tensors, or of PEFT's.
void export_gradients(const fs::path& file, std::span<const Parameter> parameters);

}  // namespace ck
