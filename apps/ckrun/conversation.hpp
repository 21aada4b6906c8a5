#pragma once

#include "text_models.hpp"

namespace ck::cli {

/// Chats at the terminal until the user ends it. A turn that fails is left out, and the chat goes on.
void converse(const TextModels& models, const TextOptions& options, Reporter& reporter);

}  // namespace ck::cli
