#include "common/overwriting.hpp"

#include <set>

#include "formats/gguf/file.hpp"
#include "model/folder.hpp"
#include "model/sentence_transformers.hpp"
#include "support/error.hpp"
#include "support/json.hpp"
#include "support/optional_file.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck::cli {
namespace {

bool same_file(const fs::path& first, const fs::path& second) {
  std::error_code absent;
  return fs::is_regular_file(first, absent) && fs::equivalent(first, second, absent);
}

void add_folder(const fs::path& folder, std::set<fs::path>& found) {
  for (const char* name : {files::config, files::generation_config, files::chat_template, files::weights,
                           files::shard_index, files::adapter_config, files::adapter_weights}) {
    found.insert(folder / name);
  }
  for (const char* name : tokenizer_files::all) found.insert(folder / name);
}

void add_model_files(const fs::path& place, std::set<fs::path>& found) {
  if (!is_present(place)) return;
  found.insert(place);
  if (fs::is_directory(place)) add_folder(place, found);
  try {
    const std::shared_ptr<const StoredTensors> checkpoint = open_checkpoint(place);
    const fs::path folder = checkpoint->path().parent_path();
    add_folder(folder, found);
    for (const auto& [name, tensor] : checkpoint->tensors()) found.insert(tensor.file->path());
    for (const auto& module : sentence_transformers::list_modules(folder))
      found.insert({folder / module.file(files::config), folder / module.file(files::weights)});
  } catch (const Error&) {
    return;  // The place holds no checkpoint, and so no shards.
  }
}

}  // namespace

std::vector<fs::path> places_of(const std::string& name, const fs::path& folder, const Graph& graph) {
  std::set<fs::path> places{name, folder, graph.checkpoint, graph.adapter};
  for (const Buffer& buffer : graph.buffers) {
    if (reads_further_file(buffer)) places.insert(buffer.source->file);
  }
  return {places.begin(), places.end()};
}

void refuse_overwriting(const fs::path& output, const std::vector<fs::path>& model_places,
                        const std::vector<fs::path>& inputs) {
  if (!is_present(output)) return;
  std::set<fs::path> read(inputs.begin(), inputs.end());
  for (const fs::path& place : model_places) add_model_files(place, read);
  for (const fs::path& input : read) {
    if (same_file(output, input)) {
      fail("{}: the output would overwrite the input {}; choose another name", output.string(),
           input.string());
    }
  }
}

void check_output(const fs::path& output, std::string_view written, const std::vector<fs::path>& model_places,
                  const std::vector<fs::path>& inputs) {
  refuse_overwriting(output, model_places, inputs);
  check_extension(output, written);
}

bool rewrites_graph(const fs::path& output, const std::string& name) {
  return same_file(output, name) && !gguf::is_gguf(name) && Json::load(name).find("nodes");
}

}  // namespace ck::cli
