// Judging a GGUF model on the hub by its headers, before its weights are downloaded.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "hub/repository.hpp"

namespace ck {

/// Shows `check` a stand-in for the model that has these parts: files of the right sizes, with the headers
/// and RoPE's tables, and with holes for the weights. Does nothing if the server does not give what that
/// takes.
void preview_gguf(hub::Repository& repository, std::span<const std::string> parts,
                  const std::function<void(const fs::path& file)>& check);

}  // namespace ck
