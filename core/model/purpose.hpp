// Whether a model generates, embeds or scores, by its files and by what it is opened for.
#pragma once

#include <string_view>

#include "model/family.hpp"
#include "model/task.hpp"
#include "support/file.hpp"

namespace ck {

/// The model of a config file, as the other files in `folder` complete it. `name` is what its user calls it.
Decoder read_folder(const fs::path& config, const fs::path& folder, std::string_view name, Task task);

/// `task`, or what the name tells where that is all there is: Qwen3's reranker was published as a chat model.
Task settle_task(Task task, std::string_view name);
/// Fails if the task needs an encoder, and the model cannot be one.
void check_task(const Decoder& model, Task task);
/// Fails if the task is to generate, and the model is an encoder.
void check_task(bool is_encoder, Task task);
/// Gives the readout the family's template for pairs, if it has one and the model gives a single score.
void adopt_pair_template(Readout& readout, const Family& family);

}  // namespace ck
