// From an opened model back to the config or the GGUF file that describes it.
#pragma once

#include "model/gguf/description.hpp"
#include "model/model.hpp"

namespace ck {

/// With its model and its source, and no keys yet. Fails if the graph is not the one that the source gives.
gguf::Description description_of(const Model& model);

/// That of its folder, its repository or its GGUF file.
std::string name_of_origin(const Model& model, const gguf::Description& description);

}  // namespace ck
