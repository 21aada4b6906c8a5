// A folder with a PEFT LoRA adapter. docs/adapters.md tells what is followed.
#pragma once

#include <string>

#include "model/model.hpp"

namespace ck::peft {

bool holds_adapter(const fs::path& folder);

/// Whether the adapter in `folder` goes over the model that it names, and not over one beside it. As in
/// transformers, a hub repository's own weights come second.
bool needs_named_base(const fs::path& folder, bool from_hub);

/// The MODEL that an adapter was trained on. Fails first on an adapter that would be refused, as its base
/// is then not worth downloading.
std::string base_of(const fs::path& folder);

/// Adds the adapter to the model as nodes of its graph.
void attach_adapter(Model& model, const fs::path& folder);
/// Adds it into the model's matrices as they are read. They all become fp32.
void merge_adapter(Model& model, const fs::path& folder);
/// For a graph that has the nodes already.
void supply_adapter(Model& model, const fs::path& folder);

/// The adapter's own tokenizer and generation settings take the place of the model's.
void adopt_text_files(Model& model, const fs::path& folder);

}  // namespace ck::peft
