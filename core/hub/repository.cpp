#include "hub/repository.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "hub/environment.hpp"
#include "support/error.hpp"

namespace ck::hub {
namespace {

std::optional<Listing> read_listing(std::string_view pages) try {
  return read_tree_pages(Json::parse(pages, ""));
} catch (const Error&) {
  return std::nullopt;  // Each file is then asked for by its name.
}

}  // namespace

Repository::Repository(Name name) : name_(std::move(name)), cache_(cache_folder(), name_.repository) {
  set_commit(cache_.commit_of(name_.revision));
}

bool Repository::has(std::string_view file) const { return !commit_.empty() && fs::exists(folder() / file); }

bool Repository::lacks(std::string_view file) const {
  if (commit_.empty() || has(file)) return false;
  if (listing_) return !is_listed(file);
  return out_of_reach_.empty() ? cache_.is_surely_absent(commit_, file)
                               : cache_.is_marked_absent(commit_, file);
}

void Repository::choose_commit(bool suffices) {
  from_cache_ = suffices || is_offline();
  if (suffices && !cache_.is_writable(commit_)) out_of_reach_ = "the cache is read-only";
  if (is_offline()) out_of_reach_ = "HF_HUB_OFFLINE is set";
  if (!from_cache_ && !is_commit(name_.revision)) set_commit("");
}

bool Repository::fetch(std::string_view file) {
  if (!is_inner_path(file)) fail("'{}' is not a path within the repository", file);
  if (!has(file)) {
    if (is_offline())
      fail("{} is not in the cache at {}, and HF_HUB_OFFLINE is set", file, cache_folder().string());
    std::optional<Description> remote = look_up(file, Patience::full);
    if (!remote) return false;
    // The answer may have named a commit that is in the cache.
    if (!has(file)) download(file, std::move(*remote));
  }
  if (is_damaged(file)) repair(file);
  return true;
}

bool Repository::fetch_optional(std::string_view file, Occurrence occurrence) {
  if (has(file)) return fetch(file);
  const auto patience = [&] { return from_cache_ ? Patience::brief : Patience::full; };
  std::optional<Description> remote;
  try {
    if (out_of_reach_.empty() && !lacks(file)) {
      ask_for_listing(patience());
      // A server that has just listed the file is within reach, and the model is not whole without it.
      if (is_listed(file) && asked_for_listing_) from_cache_ = false;
      if (!lacks(file)) remote = look_up(file, patience());
    }
  } catch (const Error& error) {
    if (!from_cache_) throw;
    out_of_reach_ = error.what();
  }
  if (remote) {
    if (!has(file)) download(file, std::move(*remote));
    return fetch(file);
  }
  const bool in_doubt = !out_of_reach_.empty() && !commit_.empty() && !lacks(file);
  if (in_doubt && (occurrence == Occurrence::common || is_listed(file)) &&
      !std::exchange(warned_of_gaps_, true)) {
    warn("{}{}: using the cached files, which may not be all: {} is not among them, and {}", hub_prefix,
         name_.repository, file, out_of_reach_);
  }
  return false;
}

std::vector<std::string> Repository::files_in(std::string_view subfolder,
                                              std::initializer_list<const char*> likely) {
  std::set<std::string> paths;
  if (listing_) {
    for (const auto& entry : *listing_) {
      if (fs::path(entry.first).parent_path() == subfolder) paths.insert(entry.first);
    }
  } else {
    for (const char* name : likely) paths.insert(fs::path(subfolder) / name);
    if (has(subfolder)) {
      for (const fs::directory_entry& entry : fs::directory_iterator(folder() / subfolder)) {
        paths.insert(subfolder / entry.path().filename());
      }
    }
  }
  return {paths.begin(), paths.end()};
}

Listing Repository::all_files() {
  if (listing_ || !out_of_reach_.empty()) return known_files();
  const Patience patience = from_cache_ ? Patience::brief : Patience::full;
  try {
    // A listing does not name its commit, but the answer about any file does, even about an absent one.
    if (commit_.empty()) look_up("config.json", patience);
    ask_for_listing(patience);
  } catch (const Error&) {
    if (!from_cache_) throw;
  }
  if (!commit_.empty()) return known_files();
  return read_listing(server().list(name_.revision, patience)).value_or(Listing());
}

std::optional<int64_t> Repository::size_of(std::string_view file) {
  std::optional<Description> remote;
  if (!is_listed(file) && !is_offline()) {
    remote = look_up(file, Patience::full);
    if (!remote) return std::nullopt;
    ask_for_listing(Patience::full);
  }
  if (is_listed(file) && listing_->find(file)->second.size) return listing_->find(file)->second.size;
  return remote ? remote->content.size : std::nullopt;
}

std::optional<std::string> Repository::read(std::string_view file, int64_t offset, int64_t size) {
  return server().read(commit_, file, offset, size);
}

void Repository::check_room(std::span<const std::string> files) const {
  constexpr int64_t beyond_any_disk = int64_t{1} << 60;
  int64_t bytes = 0;
  for (const std::string& file : files) {
    if (has(file) || !is_listed(file)) continue;
    bytes += std::min(cache_.missing_bytes(listing_->find(file)->second), beyond_any_disk - bytes);
  }
  if (bytes > 0 && !is_offline()) cache_.check_room("the download", bytes);
}

void Repository::finish() const { cache_.set_commit(name_.revision, commit_); }

void Repository::set_commit(std::string commit) {
  commit_ = std::move(commit);
  listing_ = commit_.empty() ? std::nullopt : cache_.listing(commit_);
}

bool Repository::is_damaged(std::string_view file) const {
  return cache_.is_damaged(commit_, file, is_listed(file) ? listing_->find(file)->second.hash : "");
}

void Repository::ask_for_listing(Patience patience) {
  if (listing_ || commit_.empty() || std::exchange(asked_for_listing_, true)) return;
  const std::string pages = server().list(commit_, patience);
  listing_ = read_listing(pages);
  if (listing_) cache_.keep_listing(commit_, pages);
}

std::optional<Description> Repository::look_up(std::string_view file, Patience patience) {
  const auto ask = [&] {
    return server().describe(commit_.empty() ? name_.revision : commit_, file, patience, is_listed(file));
  };
  Description remote = ask();
  // Nothing else would tell a mirror's slip from a file that does not exist.
  if (remote.kind == Description::Kind::unanswered && !listing_ && patience == Patience::full) remote = ask();
  if (remote.kind == Description::Kind::unanswered) return std::nullopt;

  if (commit_.empty()) set_commit(remote.commit);
  if (remote.commit != commit_) fail("the server offered {} of another commit than {}", file, commit_);
  if (remote.kind == Description::Kind::found) return remote;
  cache_.mark_absent(commit_, file);
  return std::nullopt;
}

void Repository::download(std::string_view file, Description remote) {
  ask_for_listing(Patience::full);
  if (listing_ && !is_listed(file)) {
    // A listing that misses this file may miss others.
    listing_.reset();
    cache_.forget_listing(commit_);
  }
  Content& content = remote.content;
  if (listing_) {
    // A mirror may make up its own ETag, even one that looks like a hash.
    const Content& listed = listing_->find(file)->second;
    if (!listed.hash.empty()) content.hash = listed.hash;
    if (listed.size) content.size = listed.size;
  }
  if (remote.etag.empty()) remote.etag = content.hash;
  if (remote.etag.empty()) fail("{} gave no valid ETag for {}", endpoint(), file);
  if (content.hash.empty() && !std::exchange(warned_of_hashes_, true)) {
    warn("{} gives no hash for {}, so damage that keeps its size would not be noticed", endpoint(), file);
  }
  cache_.add(commit_, file, remote.etag, content,
             [&](GrowingFile& partial) { server().download(commit_, file, content.size, partial); });
}

void Repository::repair(std::string_view file) {
  const std::string path = folder() / file;
  about(fmt::format(
            "{} is damaged or was edited (to keep an edit, put a copy in place of the link), and cannot "
            "be downloaded again",
            path),
        [&] {
          if (is_offline()) fail("HF_HUB_OFFLINE is set");
          std::optional<Description> remote = look_up(file, Patience::full);
          if (!remote) fail("{} does not have it", endpoint());
          if (!listing_) {
            // The blob's name may be a mirror's own ETag, and no hash of it.
            ask_for_listing(Patience::full);
            if (listing_ && !is_damaged(file)) return;
          }
          const fs::path copy = cache_.keep_copy(commit_, file);
          warn("{} does not have the hub's hash, so it is downloaded again{}", path,
               copy.empty() ? "" : "; the old one is now " + copy.string());
          download(file, std::move(*remote));
        });
}

Server& Repository::server() {
  if (!server_) server_.emplace(name_.repository);
  return *server_;
}

}  // namespace ck::hub
