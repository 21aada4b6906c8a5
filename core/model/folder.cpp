#include "model/folder.hpp"

#include <algorithm>
#include <set>

#include "formats/gguf/file.hpp"
#include "formats/safetensors.hpp"
#include "model/config/quantization.hpp"
#include "model/sentence_transformers.hpp"
#include "support/error.hpp"
#include "support/optional_file.hpp"

namespace ck {
namespace {

/// Why a file of this name, which looks like weights, is not read. Empty for other files.
std::string_view why_unread(std::string_view name) {
  if (name == "adapter_model.safetensors") {
    return "is an adapter, which needs its adapter_config.json and the weights of a base model";
  }
  if (name.ends_with(".safetensors")) {
    return name.find("-of-") == std::string_view::npos
               ? "has another name than model.safetensors; give it as the weights"
               : "is a shard, but model.safetensors.index.json is missing";
  }
  if (name.ends_with(".gguf")) return "is a GGUF file; name it, and not its folder";
  const auto ends_with_any = [&](std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
  };
  // Other .bin files hold a trainer's arguments, or its data.
  const bool names_a_model = name.find("model") != std::string_view::npos || name.starts_with("weights");
  if ((names_a_model && ends_with_any({".bin", ".bin.index.json"})) ||
      ends_with_any({".pth", ".pt", ".ckpt"})) {
    return "is a PyTorch pickle, which is not read; save the model as safetensors";
  }
  if (ends_with_any({".h5", ".keras", ".msgpack", ".nemo", ".onnx", ".pdparams", ".tflite"}) ||
      (names_a_model && name.ends_with(".npz"))) {
    return "is in a format that is not read; save the model as safetensors";
  }
  if (ends_with_any({".part", ".crdownload", ".incomplete"})) return "is an unfinished download";
  return {};
}

}  // namespace

bool has_weights(const fs::path& folder) {
  return is_present(folder / files::weights) || is_present(folder / files::shard_index);
}

void refuse_other_weights(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    names.insert(entry.path().filename());
  for (const std::string& name : names) {
    if (const std::string_view cause = why_unread(name); !cause.empty()) {
      fail("{}: {} {}", folder.string(), name, cause);
    }
  }
}

std::shared_ptr<const StoredTensors> open_checkpoint(const fs::path& path, bool for_encoder) {
  if (gguf::is_gguf(path)) return gguf::checkpoint_of(gguf::File::read(path));
  fs::path file = path;
  if (fs::is_directory(path)) {
    if (!has_weights(path)) {
      refuse_other_weights(path);
      fail("{}: there is no {} or {}", path.string(), files::weights, files::shard_index);
    }
    file /= is_present(path / files::weights) ? files::weights : files::shard_index;
  }
  ByName<StoredTensor> tensors = file.extension() == ".json" ? list_shards(file) : list_safetensors(file);
  std::optional<ScaleBlock> block;
  join_scales(tensors, [&] {
    if (!block) block = fp8_block(load_or_empty(file.parent_path() / files::config));
    return *block;
  });
  if (for_encoder) tensors.merge(sentence_transformers::list_module_tensors(file.parent_path()));
  return std::make_shared<const StoredTensors>(file, std::move(tensors));
}

}  // namespace ck
