// The input is a safetensors file, or an object with the header of one, a config and a shard index.
#include <algorithm>

#include "formats/safetensors.hpp"
#include "fuzzer.hpp"
#include "inputs.hpp"
#include "support/json.hpp"
#include "weights.hpp"

namespace ck::fuzz {
namespace {

constexpr uint64_t max_data_bytes = 1 << 18;

/// Gives each tensor that lacks offsets the next bytes, so that a new shape or type is not refused at once.
std::string file_with(const Json& described, json::object header) {
  uint64_t end = 0;
  for (const auto& [name, entry] : described.members()) {
    if (!entry.is_object() || !entry.find("shape")) continue;
    const std::string_view dtype = entry.string_or("dtype", "");
    uint64_t bytes = dtype.ends_with("64") ? 8 : dtype.ends_with("16") ? 2 : 4;
    if (dtype.starts_with("F8") || dtype == "U8") bytes = 1;
    for (const Json& extent : entry.at("shape").items()) bytes *= extent.integer();
    header[name].as_object().emplace("data_offsets", json::array{end, end + bytes});
    end += bytes;
  }
  const std::string text = json::serialize(header);
  const uint64_t size = text.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + text +
         std::string(std::min(end, max_data_bytes), '\0');
}

json::object described_folder(const fs::path& folder) {
  json::object header;
  json::object shards;
  for (const auto& [name, tensor] : list_safetensors(folder / "model.safetensors")) {
    header[name] = {{"dtype", tensor.dtype_name},
                    {"shape", json::array(tensor.shape.begin(), tensor.shape.end())}};
    shards[name] = "shard.safetensors";
  }
  return {{"header", header},
          {"config.json", json_of(folder / "config.json")},
          {"model.safetensors.index.json", json::object{{"weight_map", shards}}}};
}

}  // namespace

std::vector<std::string> sources() {
  return {"core/formats/safetensors.cpp", "core/formats/safetensors_scaled.cpp", "core/model/matching.cpp",
          "core/model/families"};
}

std::vector<std::string> seeds() {
  std::vector<std::string> seeds{text_of(fixture("checkpoint_1/model/model.safetensors")),
                                 text_of(fixture("training/batches.safetensors"))};
  for (const char* name : {"checkpoint_1/model", "models/gpt2", "models/gpt2_prefixed", "models/llama",
                           "families/gpt_oss_mxfp4", "families/qwen3_moe_fp8_ragged"}) {
    json::object files = described_folder(fixture(name));
    if (seeds.size() > 2) files.erase("model.safetensors.index.json");
    seeds.push_back(json::serialize(files));
  }
  return seeds;
}

void run(std::string_view input) {
  const std::optional<json::object> files = as_object(input);
  const json::value* header = files ? files->if_contains("header") : nullptr;
  if (header == nullptr || !header->is_object()) {
    read_tensors(write_file(empty_folder() / "model.safetensors", input));
    return;
  }
  const fs::path folder = write_folder(*files, {"config.json", "model.safetensors.index.json"});
  const char* name =
      files->contains("model.safetensors.index.json") ? "shard.safetensors" : "model.safetensors";
  write_file(folder / name, file_with(Json::parse(json::serialize(*header), "header"), header->get_object()));
  attempt([&] { read_tensors(folder / name); });
  read_weights(
      open_model(folder, {.dtype = input.size() % 2 == 0 ? std::optional(DType::q8_0) : std::nullopt}));
}

}  // namespace ck::fuzz
