#include "model/hub/hub.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <optional>

#include "formats/gguf/file.hpp"
#include "formats/safetensors.hpp"
#include "model/folder.hpp"
#include "model/hub/cache.hpp"
#include "model/hub/environment.hpp"
#include "support/error.hpp"
#include "support/progress.hpp"

namespace ck {
namespace {

using hub::Response;

constexpr std::array optional_files{files::generation_config, files::tokenizer, files::tokenizer_config,
                                    files::special_tokens, files::chat_template};

/// Whether `text` is safe as one part of a path: letters, digits and `punctuation`, and no dot first.
bool is_word(std::string_view text, std::string_view punctuation) {
  const auto allowed = [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           punctuation.find(letter) != std::string_view::npos;
  };
  return !text.empty() && text.size() <= 128 && text.front() != '.' && std::ranges::all_of(text, allowed);
}

bool is_path_of_words(const std::string& text, std::string_view punctuation) {
  const fs::path path = text;
  return !text.empty() && text.find("//") == std::string::npos &&
         std::ranges::all_of(path, [&](const fs::path& part) { return is_word(part.native(), punctuation); });
}

struct HubName {
  std::string repository;
  std::string revision;
  /// A path within the repository, or empty for a model of several files.
  std::string gguf_file;
};

HubName parse_name(std::string_view text) {
  text.remove_prefix(hub_prefix.size());
  const size_t at = text.find('@');
  HubName name{std::string(text.substr(0, at)),
               std::string(at == std::string_view::npos ? "main" : text.substr(at + 1))};
  if (name.repository.ends_with(".gguf") && std::ranges::count(name.repository, '/') > 1) {
    const size_t slash = name.repository.find('/', name.repository.find('/') + 1);
    name.gguf_file = name.repository.substr(slash + 1);
    name.repository.resize(slash);
    if (!is_path_of_words(name.gguf_file, "._-+=,")) fail("expected hf:ORG/NAME/FILE.gguf");
  }
  if (!is_path_of_words(name.repository, "._-") || std::ranges::count(name.repository, '/') > 1 ||
      name.repository.find("--") != std::string::npos || !is_path_of_words(name.revision, "._-+=,")) {
    fail("expected hf:ORG/NAME or hf:ORG/NAME@REVISION or hf:ORG/NAME/FILE.gguf");
  }
  return name;
}

struct RemoteFile {
  std::string commit;
  std::string etag;
  int64_t size = -1;
};

/// The hub redirects to files that lie elsewhere, and describes those in headers of its own.
std::string_view linked_or(const Response& response, std::string_view linked, std::string_view plain) {
  return response.header(response.header(linked).empty() ? plain : linked);
}

RemoteFile describe_remote(const Response& response, std::string_view file) {
  std::string_view etag = linked_or(response, "x-linked-etag", "etag");
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  if (etag.size() >= 2 && etag.front() == '"' && etag.back() == '"') etag = etag.substr(1, etag.size() - 2);
  RemoteFile remote{std::string(response.header("x-repo-commit")), std::string(etag)};
  const std::string_view size = linked_or(response, "x-linked-size", "content-length");
  std::from_chars(size.data(), size.data() + size.size(), remote.size);

  const auto require = [&](bool valid, std::string_view what) {
    if (!valid) fail("{} gave no valid {} for {}", hub::endpoint(), what, file);
  };
  require(hub::is_commit(remote.commit), "commit");
  require(is_word(remote.etag, "_-"), "ETag");
  require(remote.size >= 0, "size");
  return remote;
}

/// Brings one revision's files into the cache.
class Fetcher {
 public:
  explicit Fetcher(HubName name)
      : name_(std::move(name)),
        cache_(hub::cache_folder(), name_.repository),
        commit_(cache_.commit_of(name_.revision)) {}

  /// Settles the commit. A cached one is kept if its large files are there, and so needs no request.
  fs::path fetch_config(HubFiles wanted) {
    from_cache_ = !commit_.empty() && has(files::config) &&
                  (wanted == HubFiles::without_weights || hub::is_offline() || has_all_weights());
    if (!from_cache_) {
      commit_ = hub::is_commit(name_.revision) ? name_.revision : "";
      if (!obtain(files::config)) {
        fail("found no {} (404): check the name and the revision; a GGUF file is named hf:ORG/NAME/FILE.gguf",
             files::config);
      }
      cache_.set_commit(name_.revision, commit_);
    }
    return folder() / files::config;
  }

  void fetch_optional_files() {
    try {
      for (const char* file : optional_files) {
        if (has(file) || cache_.is_known_absent(commit_, file)) continue;
        if (hub::is_offline()) fail("whether it has a {} is not known offline", file);
        if (!obtain(file)) cache_.mark_absent(commit_, file);
      }
    } catch (const std::runtime_error& error) {
      if (!from_cache_) throw;
      warn("hf:{}: using the cached files, which may not be all: {}", name_.repository, error.what());
    }
  }

  void fetch_weights() {
    if (has(files::weights) || (!has(files::shard_index) && obtain(files::weights))) return;
    if (!obtain(files::shard_index)) {
      fail(
          "it has no {} or {}; pytorch_model.bin is not read, and a GGUF file is named hf:ORG/NAME/FILE.gguf",
          files::weights, files::shard_index);
    }
    for (const std::string& shard : shard_names(folder() / files::shard_index)) {
      if (!obtain(shard)) fail("its shard index names {}, which it does not have", shard);
    }
  }

  /// As with a config, a cached commit is kept if it has all the parts.
  void fetch_gguf() {
    const std::vector<std::string> parts = gguf::part_names(name_.gguf_file);
    if (std::ranges::all_of(parts, [&](const std::string& part) { return has(part); })) return;
    if (!hub::is_offline()) commit_ = hub::is_commit(name_.revision) ? name_.revision : "";
    for (const std::string& part : parts) {
      if (!obtain(part)) fail("found no {} (404): check the name, the file and the revision", part);
    }
    cache_.set_commit(name_.revision, commit_);
  }

  bool wants_gguf() const { return !name_.gguf_file.empty(); }

  Snapshot snapshot() const {
    if (wants_gguf()) {
      return {folder() / name_.gguf_file,
              fmt::format("{}{}/{}@{}", hub_prefix, name_.repository, name_.gguf_file, commit_)};
    }
    return {folder(), fmt::format("{}{}@{}", hub_prefix, name_.repository, commit_)};
  }

 private:
  fs::path folder() const { return cache_.snapshot(commit_); }
  bool has(std::string_view file) const { return !commit_.empty() && fs::exists(folder() / file); }

  bool has_all_weights() const {
    if (has(files::weights)) return true;
    return has(files::shard_index) &&
           std::ranges::all_of(shard_names(folder() / files::shard_index),
                               [&](const std::string& shard) { return has(shard); });
  }

  /// False if the repository has no such file.
  bool obtain(std::string_view file) {
    if (has(file)) return true;
    const std::optional<RemoteFile> remote = look_up(file);
    if (!remote) return false;
    if (commit_.empty()) commit_ = remote->commit;
    if (remote->commit != commit_) fail("the server offered {} of another commit than {}", file, commit_);
    if (has(file)) return true;
    cache_.add(commit_, file, remote->etag, remote->size,
               [&](GrowingFile& partial) { download(file, remote->size, partial); });
    return true;
  }

  std::optional<RemoteFile> look_up(std::string_view file) {
    if (hub::is_offline()) {
      fail("{} is not in the cache at {}, and HF_HUB_OFFLINE is set", file, hub::cache_folder().string());
    }
    const Response response = client().head(url(file));
    // Once the hub has described a file, it does not matter what its store makes of a HEAD request.
    if (!response.header("x-linked-size").empty()) return describe_remote(response, file);
    const std::string_view code = response.header("x-error-code");
    if (response.status == 404 && (code.empty() || code == "EntryNotFound")) return std::nullopt;
    if (!response.failure.empty()) fail("cannot reach {}: {}", hub::endpoint(), response.failure);
    if (response.status != 200) fail_with_status(response, file);
    return describe_remote(response, file);
  }

  /// Tries again for as long as each attempt gets further.
  void download(std::string_view file, int64_t size, GrowingFile& partial) {
    Progress progress(std::string(file), size, Progress::Unit::bytes, partial.size());
    const auto receive = [&](std::string_view bytes) {
      if (std::ssize(bytes) > size - partial.size()) {
        partial.truncate(0);
        fail("the server sent more of {} than the {} bytes that it announced", file, size);
      }
      partial.append(bytes);
      progress.update(partial.size());
    };
    while (partial.size() < size) {
      const int64_t before = partial.size();
      Response response = client().get(url(file), before, receive);
      if (response.range_ignored) {
        partial.truncate(0);
        response = client().get(url(file), 0, receive);
      }
      if (response.status >= 400) fail_with_status(response, file);
      if (partial.size() <= before) {
        fail("the download of {} stopped at {} of {} bytes ({}); run again to resume it", file,
             partial.size(), size, response.failure.empty() ? "the server sent no more" : response.failure);
      }
    }
  }

  [[noreturn]] void fail_with_status(const Response& response, std::string_view file) {
    const std::string_view code = response.header("x-error-code");
    const std::string_view token_advice =
        client().has_token() ? "check that your token is valid and has access" : "set HF_TOKEN";
    if (code == "RevisionNotFound") fail("there is no revision '{}' (404)", revision());
    if (code == "GatedRepo") {
      fail("the model is gated ({}): accept its terms at {}/{}, and {}", response.status, hub::endpoint(),
           name_.repository, token_advice);
    }
    // The hub does not tell strangers whether a private model exists.
    if (response.status == 401 || code == "RepoNotFound") {
      fail("there is no such model, or it is private ({}): check the name, or {}", response.status,
           token_advice);
    }
    if (response.status == 403) fail("access to {} is denied (403): {}", file, token_advice);
    fail("{} answered with status {} for {}", hub::endpoint(), response.status, file);
  }

  const std::string& revision() const { return commit_.empty() ? name_.revision : commit_; }

  std::string url(std::string_view file) const {
    std::string address =
        fmt::format("{}/{}/resolve/{}", hub::endpoint(), name_.repository, hub::escape(revision()));
    for (const fs::path& part : fs::path(file)) address += "/" + hub::escape(part.native());
    return address;
  }

  hub::HttpClient& client() {
    if (!client_) client_.emplace(hub::http_options());
    return *client_;
  }

  HubName name_;
  hub::RepositoryCache cache_;
  /// Empty until it is known.
  std::string commit_;
  /// The cache could already run the model, so a server that is out of reach does not stop it.
  bool from_cache_ = false;
  std::optional<hub::HttpClient> client_;
};

}  // namespace

Snapshot fetch_snapshot(std::string_view name, HubFiles wanted,
                        const std::function<void(const fs::path&)>& check_config) {
  return about(name, [&] {
    Fetcher fetcher(parse_name(name));
    if (fetcher.wants_gguf()) {
      fetcher.fetch_gguf();
      return fetcher.snapshot();
    }
    const fs::path config = fetcher.fetch_config(wanted);
    if (check_config) check_config(config);
    fetcher.fetch_optional_files();
    if (wanted == HubFiles::with_weights) fetcher.fetch_weights();
    return fetcher.snapshot();
  });
}

}  // namespace ck
