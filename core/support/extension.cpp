#include "support/extension.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "support/error.hpp"

namespace ck {

void check_extension(const fs::path& output, std::string_view written) {
  constexpr auto known = std::to_array<std::string_view>(
      {".json", ".safetensors", ".html", ".gguf", ".ggml", ".onnx",  ".pt",   ".pth", ".ckpt",
       ".pkl",  ".npy",         ".npz",  ".h5",   ".mlir", ".jsonl", ".yaml", ".yml", ".csv",
       ".tsv",  ".dot",         ".svg",  ".png",  ".jpg",  ".pdf",   ".gz",   ".zip"});
  std::string given = output.extension();
  for (char& letter : given) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (given == written || std::ranges::count(known, given) == 0) return;
  fail("{}: a {} file is written, not {}; choose a name that says so", output.string(), written, given);
}

}  // namespace ck
