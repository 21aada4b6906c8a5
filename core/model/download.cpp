#include "model/download.hpp"

#include <algorithm>

#include "formats/gguf/file.hpp"
#include "formats/safetensors.hpp"
#include "hub/repository.hpp"
#include "model/adapter/adapter.hpp"
#include "model/folder.hpp"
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
         repository.has(tokenizer_files::vocabulary);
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

/// False if there is none, which is right for a tokenizer or an adapter alone.
bool fetch_config(Repository& repository, HubFiles wanted) {
  if (wanted == HubFiles::tokenizer || wanted == HubFiles::adapter || has_cached_adapter(repository)) {
    return repository.fetch_optional(files::config, Occurrence::rare);
  }
  if (repository.fetch(files::config)) return true;
  if (repository.fetch(files::adapter_config)) return false;
  fail("found no {} (404): check the name and the revision; a GGUF file is named hf:ORG/NAME/FILE.gguf",
       files::config);
}

void fetch_text_files(Repository& repository, Occurrence occurrence) {
  for (const char* file :
       {files::generation_config, tokenizer_files::config, tokenizer_files::special_tokens}) {
    repository.fetch_optional(file, occurrence);
  }
  if (!repository.fetch_optional(tokenizer_files::whole, occurrence)) {
    repository.fetch_optional(tokenizer_files::sentencepiece, Occurrence::rare);
    if (repository.fetch_optional(tokenizer_files::vocabulary, Occurrence::rare)) {
      repository.fetch_optional(tokenizer_files::merges, Occurrence::common);
    }
  }
  repository.fetch_optional(tokenizer_files::added_tokens, Occurrence::rare);
  if (!repository.fetch_optional(files::chat_template, occurrence)) {
    repository.fetch_optional(files::older_chat_template, Occurrence::rare);
  }
  // These two are the ones that a chat can choose.
  for (const std::string& file :
       repository.files_in(files::more_chat_templates, {"default.jinja", "tool_use.jinja"})) {
    if (file.ends_with(".jinja")) repository.fetch_optional(file, Occurrence::rare);
  }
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

/// False if there are none.
bool fetch_weights(Repository& repository) {
  const bool sharded = !repository.has(files::weights) &&
                       (repository.has(files::shard_index) || repository.lacks(files::weights));
  if (!sharded && repository.fetch(files::weights)) return true;
  if (!repository.fetch(files::shard_index)) return sharded && repository.fetch(files::weights);
  for (const std::string& shard : shard_names(repository.folder() / files::shard_index)) {
    if (!repository.fetch(shard)) fail("its shard index names {}, which it does not have", shard);
  }
  return true;
}

void fetch_folder(Repository& repository, HubFiles wanted, const HubChecks& checks) {
  repository.choose_commit(cache_suffices(repository, wanted));
  const bool has_config = fetch_config(repository, wanted);
  if (has_config && checks.config) checks.config(repository.folder() / files::config);
  if (wanted == HubFiles::adapter) fetch_adapter(repository, true);
  fetch_text_files(repository, has_config ? Occurrence::common : Occurrence::rare);
  if (wanted == HubFiles::tokenizer && !has_cached_vocabulary(repository) &&
      !repository.fetch(tokenizer_files::whole)) {
    fail("found no {}, {} or {} (404): check the name and the revision", tokenizer_files::whole,
         tokenizer_files::sentencepiece, tokenizer_files::vocabulary);
  }
  if (wanted == HubFiles::tokenizer || wanted == HubFiles::adapter) return;

  const bool has_adapter = fetch_adapter(repository, false);
  if (wanted == HubFiles::without_weights || !has_config || (has_adapter && lacks_weights(repository)))
    return;
  if (wanted == HubFiles::with_used_weights && peft::needs_named_base(repository.folder(), true)) return;
  // An adapter may leave the tokenizer to its base.
  if (checks.before_weights && !has_cached_weights(repository) &&
      (!has_adapter || has_cached_vocabulary(repository))) {
    checks.before_weights(repository.folder());
  }
  if (!fetch_weights(repository) && !has_adapter) {
    fail("it has no {} or {}; pytorch_model.bin is not read, and a GGUF file is named hf:ORG/NAME/FILE.gguf",
         files::weights, files::shard_index);
  }
}

void fetch_gguf(Repository& repository, const std::string& file) {
  const std::vector<std::string> parts = gguf::part_names(file);
  repository.choose_commit(
      std::ranges::all_of(parts, [&](const std::string& part) { return repository.has(part); }));
  for (const std::string& part : parts) {
    if (!repository.fetch(part)) fail("found no {} (404): check the name, the file and the revision", part);
  }
}

}  // namespace

Snapshot fetch_snapshot(std::string_view name, HubFiles wanted, const HubChecks& checks) {
  return about(name, [&]() -> Snapshot {
    const hub::Name parts = hub::parse_name(name);
    const bool is_gguf = !parts.gguf_file.empty();
    try {
      Repository repository(parts);
      is_gguf ? fetch_gguf(repository, parts.gguf_file) : fetch_folder(repository, wanted, checks);
      repository.finish();
      return {is_gguf ? repository.folder() / parts.gguf_file : repository.folder(),
              fmt::format("{}@{}", name.substr(0, name.find('@')), repository.commit())};
    } catch (const fs::filesystem_error& error) {
      fail("{}: {}", error.path1().string(), error.code().message());
    }
  });
}

}  // namespace ck
