// What Gemma 4's two text models share.
#pragma once

#include "model/families/gemma.hpp"

namespace ck::families::gemma4 {

/// All but the experts and the layers' inputs.
Decoder read_dense(const Json& config, int64_t default_window, int64_t default_context_window);
void write_gguf(gguf::Description& out);
/// `family`, with Gemma 4's tensors.
Family with_layout(Family family);

}  // namespace ck::families::gemma4
