#include "model/download.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <vector>

#include "formats/gguf/file.hpp"
#include "formats/safetensors.hpp"
#include "hub/environment.hpp"
#include "hub/gguf_choice.hpp"
#include "hub/repository.hpp"
#include "model/adapter/adapter.hpp"
#include "model/config.hpp"
#include "model/folder.hpp"
#include "model/gguf_preview.hpp"
#include "model/sentence_transformers.hpp"
#include "support/error.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck {
namespace {

using hub::Occurrence;
using hub::Repository;

bool has_cached_weights(const Repository& repository) {
  if (repository.has(files::weights)) return true;
  if (!repository.has(files::shard_index)) return false;
  try {
    return std::ranges::all_of(shard_names(repository.folder() / files::shard_index),
                               [&](const std::string& shard) { return repository.has(shard); });
  } catch (const Error&) {
    return false;  // Fetching the index mends it, or says what is wrong.
  }
}

bool has_cached_vocabulary(const Repository& repository) {
  return repository.has(tokenizer_files::whole) || repository.has(tokenizer_files::sentencepiece) ||
         repository.has(tokenizer_files::vocabulary) || repository.has(tokenizer_files::word_pieces);
}

bool has_cached_adapter(const Repository& repository) {
  return repository.has(files::adapter_config) && repository.has(files::adapter_weights);
}

bool lacks_weights(const Repository& repository) {
  return repository.lacks(files::weights) && repository.lacks(files::shard_index);
}

/// Whether the cached commit has the large files that are wanted, and so is kept.
bool cache_suffices(const Repository& repository, HubFiles wanted) {
  if (wanted == HubFiles::tokenizer) return has_cached_vocabulary(repository);
  if (wanted == HubFiles::adapter || !repository.has(files::config)) return has_cached_adapter(repository);
  return wanted == HubFiles::without_weights || has_cached_weights(repository) ||
         (has_cached_adapter(repository) &&
          (wanted == HubFiles::with_used_weights || lacks_weights(repository)));
}

/// Fails with the choices, if the repository has GGUF files.
void ask_for_tag(const hub::Listing& listing, const hub::Name& name) {
  const std::vector<hub::GgufModel> models = hub::gguf_models(listing, name.repository);
  if (models.empty()) return;
  fail("it holds GGUF files; choose one by the end of its name, as in {}{}:Q4_K_M:{}", hub_prefix,
       name.repository, hub::as_lines(models));
}

/// False if there is none, which is right for a tokenizer or an adapter alone.
bool fetch_config(Repository& repository, HubFiles wanted) {
  if (wanted == HubFiles::tokenizer || wanted == HubFiles::adapter || has_cached_adapter(repository)) {
    return repository.fetch_optional(files::config, Occurrence::rare);
  }
  if (!repository.has(files::config) && hub::is_offline())
    ask_for_tag(repository.known_files(), repository.name());
  if (repository.fetch(files::config)) return true;
  if (repository.fetch(files::adapter_config)) return false;
  ask_for_tag(repository.all_files(), repository.name());
  fail("found no {} (404): check the name and the revision; a GGUF file is named hf:ORG/NAME/FILE.gguf",
       files::config);
}

void fetch_text_files(Repository& repository, Occurrence occurrence) {
  for (const char* file :
       {files::generation_config, tokenizer_files::config, tokenizer_files::special_tokens}) {
    repository.fetch_optional(file, occurrence);
  }
  if (!repository.fetch_optional(tokenizer_files::whole, occurrence)) {
    for (const char* file : {tokenizer_files::sentencepiece, tokenizer_files::word_pieces})
      repository.fetch_optional(file, Occurrence::rare);
    if (repository.fetch_optional(tokenizer_files::vocabulary, Occurrence::rare)) {
      repository.fetch_optional(tokenizer_files::merges, Occurrence::common);
    }
  }
  repository.fetch_optional(tokenizer_files::added_tokens, Occurrence::rare);
  if (!repository.fetch_optional(files::chat_template, occurrence) &&
      !repository.fetch_optional(files::older_chat_template, Occurrence::rare)) {
    repository.fetch_optional("processor_config.json", Occurrence::rare);
  }
  // These two are the ones that a chat can choose.
  for (const std::string& file :
       repository.files_in(files::more_chat_templates, {"default.jinja", "tool_use.jinja"})) {
    if (file.ends_with(".jinja")) repository.fetch_optional(file, Occurrence::rare);
  }
}

/// How usual modules.json is beside this config. None if it would not be read.
std::optional<Occurrence> occurrence_of_modules(const fs::path& config) try {
  const Decoder model = read_config(Json::load(config));
  if (!model.can_encode) return std::nullopt;
  return model.readout ? Occurrence::common : Occurrence::rare;
} catch (const Error&) {
  return std::nullopt;  // Whoever needs the config says what is wrong with it.
}

/// The settings of sentence-transformers. Returns the files with its modules' weights.
std::vector<std::string> fetch_modules(Repository& repository) {
  namespace library = sentence_transformers;
  const std::optional<Occurrence> occurrence = occurrence_of_modules(repository.folder() / files::config);
  if (!occurrence || !repository.fetch_optional(library::modules_file, *occurrence)) return {};
  repository.fetch_optional(library::model_settings_file, Occurrence::common);
  for (const char* file : library::text_settings_files) {
    if (repository.fetch_optional(file, Occurrence::common)) break;
  }
  std::vector<std::string> weights;
  for (const library::Module& module : library::list_modules(repository.folder())) {
    if (module.path.empty()) continue;
    repository.fetch_optional(module.file(files::config), Occurrence::rare);
    if (module.has_weights()) weights.push_back(module.file(files::weights));
  }
  return weights;
}

/// False if there is none.
bool fetch_adapter(Repository& repository, bool needed) {
  if (!(needed ? repository.fetch(files::adapter_config)
               : repository.fetch_optional(files::adapter_config, Occurrence::rare))) {
    if (needed) fail("found no {} (404): check the name and the revision", files::adapter_config);
    return false;
  }
  if (!repository.fetch(files::adapter_weights)) {
    fail("it has an {} but no {}; adapter_model.bin is not read", files::adapter_config,
         files::adapter_weights);
  }
  return true;
}

void check_size(const Repository& repository, std::span<const std::string> weights, const HubChecks& checks) {
  constexpr int64_t beyond_any_model = int64_t{1} << 60;
  if (std::ranges::all_of(weights, [&](const std::string& file) { return repository.has(file); })) return;
  const hub::Listing listing = repository.known_files();
  int64_t bytes = 0;
  for (const std::string& file : weights) {
    if (const auto entry = listing.find(file); entry != listing.end())
      bytes += std::min(entry->second.size.value_or(0), beyond_any_model - bytes);
  }
  if (checks.size) checks.size(bytes);
  repository.check_room(weights);
}

/// False if there are none.
bool fetch_weights(Repository& repository, const HubChecks& checks) {
  const bool sharded = !repository.has(files::weights) &&
                       (repository.has(files::shard_index) || repository.lacks(files::weights));
  if (!sharded) {
    check_size(repository, std::vector<std::string>{files::weights}, checks);
    if (repository.fetch(files::weights)) return true;
  }
  if (!repository.fetch(files::shard_index)) return sharded && repository.fetch(files::weights);
  const std::set<std::string> shards = shard_names(repository.folder() / files::shard_index);
  check_size(repository, std::vector(shards.begin(), shards.end()), checks);
  for (const std::string& shard : shards) {
    if (!repository.fetch(shard)) fail("its shard index names {}, which it does not have", shard);
  }
  return true;
}

void fetch_folder(Repository& repository, HubFiles wanted, const HubChecks& checks) {
  repository.choose_commit(cache_suffices(repository, wanted));
  const bool has_config = fetch_config(repository, wanted);
  // Many repositories of GGUF files have a config too, and it may be a mere stub.
  const bool wants_weights = wanted == HubFiles::with_weights || wanted == HubFiles::with_used_weights;
  if (wants_weights && lacks_weights(repository) && repository.lacks(files::adapter_config))
    ask_for_tag(repository.known_files(), repository.name());
  if (has_config && checks.config) checks.config(repository.folder() / files::config);
  if (wanted == HubFiles::adapter) fetch_adapter(repository, true);
  fetch_text_files(repository, has_config ? Occurrence::common : Occurrence::rare);
  if (wanted == HubFiles::tokenizer && !has_cached_vocabulary(repository) &&
      !repository.fetch(tokenizer_files::whole)) {
    fail("found no {}, {} or {} (404): check the name and the revision", tokenizer_files::whole,
         tokenizer_files::sentencepiece, tokenizer_files::vocabulary);
  }
  if (wanted == HubFiles::tokenizer || wanted == HubFiles::adapter) return;

  const std::vector<std::string> module_weights =
      has_config ? fetch_modules(repository) : std::vector<std::string>();
  const bool has_adapter = fetch_adapter(repository, false);
  if (wanted == HubFiles::without_weights || !has_config || (has_adapter && lacks_weights(repository)))
    return;
  if (wanted == HubFiles::with_used_weights && peft::needs_named_base(repository.folder(), true)) return;
  // An adapter may leave the tokenizer to its base.
  if (checks.before_weights && !has_cached_weights(repository) &&
      (!has_adapter || has_cached_vocabulary(repository))) {
    checks.before_weights(repository.folder());
  }
  for (const std::string& file : module_weights) {
    if (!repository.fetch(file)) fail("it has no {}; pytorch_model.bin is not read", file);
  }
  if (!fetch_weights(repository, checks) && !has_adapter) {
    fail("it has no {} or {}; pytorch_model.bin is not read, and a GGUF file is named hf:ORG/NAME/FILE.gguf",
         files::weights, files::shard_index);
  }
}

bool has_all_parts(const Repository& repository, const std::string& file) {
  return std::ranges::all_of(gguf::part_names(file),
                             [&](const std::string& part) { return repository.has(part); });
}

std::string choose_gguf(Repository& repository) {
  const hub::Name& name = repository.name();
  const auto cached = hub::with_tag(hub::gguf_models(repository.known_files(), name.repository), name.tag);
  repository.choose_commit(cached.size() == 1 && has_all_parts(repository, cached[0].path));

  const hub::Listing listing = repository.all_files();
  const std::vector<hub::GgufModel> models = hub::gguf_models(listing, name.repository);
  const std::vector<hub::GgufModel> matches = hub::with_tag(models, name.tag);
  if (matches.size() == 1) return matches[0].path;
  if (!matches.empty()) {
    fail("several files have the tag {}; give more of the name, or hf:ORG/NAME/FILE.gguf:{}", name.tag,
         hub::as_lines(matches));
  }
  if (hub::is_offline()) {
    fail("no file with the tag {} is in the cache at {}, and HF_HUB_OFFLINE is set", name.tag,
         hub::cache_folder().string());
  }
  if (!repository.has_listing() && (listing.empty() || !repository.commit().empty()))
    fail("{} does not list the files, so name one: hf:ORG/NAME/FILE.gguf", hub::endpoint());
  if (models.empty()) fail("it holds no GGUF model, so it takes no tag");
  fail("no file has the tag {}; there are:{}", name.tag, hub::as_lines(models));
}

/// Returns its path in the repository.
std::string fetch_gguf(Repository& repository, const HubChecks& checks) {
  std::string file = repository.name().gguf_file;
  if (file.empty()) {
    file = choose_gguf(repository);
  } else {
    repository.choose_commit(has_all_parts(repository, file));
  }
  const std::vector<std::string> parts = gguf::part_names(file);
  // The size's request names the commit, and the cache may have that one.
  if (!has_all_parts(repository, file) && repository.size_of(parts.front()) &&
      !has_all_parts(repository, file)) {
    repository.check_room(parts);
    if (checks.gguf && !hub::is_offline()) preview_gguf(repository, parts, checks.gguf);
  }
  for (const std::string& part : parts) {
    if (!repository.fetch(part)) fail("found no {} (404): check the name, the file and the revision", part);
  }
  return file;
}

}  // namespace

Snapshot fetch_snapshot(std::string_view name, HubFiles wanted, const HubChecks& checks) {
  return about(name, [&]() -> Snapshot {
    const hub::Name parts = hub::parse_name(name);
    try {
      Repository repository(parts);
      std::string file;
      if (parts.is_gguf()) {
        file = fetch_gguf(repository, checks);
      } else {
        fetch_folder(repository, wanted, checks);
      }
      repository.finish();
      return {file.empty() ? repository.folder() : repository.folder() / file,
              fmt::format("{}{}{}{}{}{}@{}", hub_prefix, parts.repository, parts.gguf_file.empty() ? "" : "/",
                          parts.gguf_file, parts.tag.empty() ? "" : ":", parts.tag, repository.commit())};
    } catch (const fs::filesystem_error& error) {
      fail("{}: {}", error.path1().string(), error.code().message());
    }
  });
}

}  // namespace ck
