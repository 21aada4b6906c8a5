#pragma once

#include <string_view>

#include "support/file.hpp"

namespace ck {

namespace extension {
inline constexpr std::string_view graph = ".json";
inline constexpr std::string_view tensors = ".safetensors";
inline constexpr std::string_view page = ".html";
}  // namespace extension

/// Fails if the name of an output promises a well-known format other than the one that is `written`.
void check_extension(const fs::path& output, std::string_view written);

}  // namespace ck
