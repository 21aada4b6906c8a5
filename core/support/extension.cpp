#include "support/extension.hpp"

#include <algorithm>
#include <array>

#include "support/ascii.hpp"
#include "support/error.hpp"

namespace ck {

void check_extension(const fs::path& output, std::string_view written) {
  constexpr auto known = std::to_array<std::string_view>(
      {".json", ".safetensors", ".html", ".gguf", ".ggml", ".onnx",  ".pt",   ".pth", ".ckpt",
       ".pkl",  ".npy",         ".npz",  ".h5",   ".mlir", ".jsonl", ".yaml", ".yml", ".csv",
       ".tsv",  ".dot",         ".svg",  ".png",  ".jpg",  ".pdf",   ".gz",   ".zip"});
  const std::string given = in_lower_case(output.extension().native());
  if (given == written || std::ranges::count(known, given) == 0) return;
  fail("{}: a {} file is written, not {}; choose a name that says so", output.string(), written, given);
}

}  // namespace ck
