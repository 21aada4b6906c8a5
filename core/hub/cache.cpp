#include "hub/cache.hpp"

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <random>
#include <system_error>

#include "hub/environment.hpp"
#include "hub/name.hpp"
#include "support/error.hpp"
#include "support/interruption.hpp"
#include "support/json.hpp"

namespace ck::hub {
namespace {

constexpr int max_downloads = 3;
/// Any tokenizer is below it, and its hash takes no time that a user would notice.
constexpr uintmax_t small_file_bytes = 50'000'000;

std::string folder_name(std::string_view repository) {
  std::string name = fmt::format("models--{}", repository);
  if (const size_t slash = name.find('/'); slash != std::string::npos) name.replace(slash, 1, "--");
  return name;
}

void check_space(const fs::path& folder, std::string_view file, int64_t needed) {
  const auto available = static_cast<int64_t>(fs::space(folder).available);
  if (needed > available) {
    fail("{} needs {}, but {} has only {} free", file, format_bytes(needed), folder.string(),
         format_bytes(available));
  }
}

// Backup programs leave out a folder that has this file.
void tag_as_cache(const fs::path& cache) {
  const fs::path path = cache / "CACHEDIR.TAG";
  if (fs::exists(path)) return;
  GrowingFile tag(path);
  tag.append("Signature: 8a477f597d28d172789f06886806bc55\n");
}

/// False if it cannot be written.
bool write_note(const fs::path& path, std::string_view text) try {
  make_folder(path.parent_path());
  OutputFile note(path);
  note.write(text);
  note.commit();
  return true;
} catch (const std::runtime_error&) {
  return false;
}

/// Empty if there is none, or if only its owner may read it.
std::string read_note(const fs::path& path) try {
  return read_bytes(path, Json::max_file_bytes);
} catch (const Error&) {
  return {};
}

bool is_noted(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

void remove_if_possible(const fs::path& path) {
  std::error_code ignored;
  fs::remove(path, ignored);
}

std::string stamp_of(const fs::path& file) {
  return fmt::format("{} {}", fs::file_size(file), fs::last_write_time(file).time_since_epoch().count());
}

/// A name beside `stem` that no other process has, even on another machine. Its file goes with the object.
class PrivateName {
 public:
  explicit PrivateName(const fs::path& stem)
      : path_(fmt::format("{}.{:08x}.incomplete", stem.string(), std::random_device()())) {}
  PrivateName(const PrivateName&) = delete;
  PrivateName& operator=(const PrivateName&) = delete;
  ~PrivateName() { remove_if_possible(path_); }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// Null on a disk without locks, or if the file is another user's.
std::unique_ptr<const GrowingFile> take_lock(const fs::path& path, std::string_view file) try {
  auto lock = std::make_unique<const GrowingFile>(path);
  if (!lock->try_lock()) {
    notify(fmt::format("waiting for another download of {}", file));
    while (!lock->try_lock()) sleep_unless_interrupted(std::chrono::milliseconds(100));
  }
  return lock;
} catch (const Error&) {
  return nullptr;
}

/// Leaves `content` at `path`, or fails.
void receive(const fs::path& path, std::string_view file, const Content& content,
             const RepositoryCache::Download& download) {
  GrowingFile partial(path);
  for (int attempt = 1;; ++attempt) {
    if (content.size) check_space(path.parent_path(), file, *content.size - partial.size());
    download(partial);
    partial.sync();
    if (content.is_in(path, file)) return;
    partial.truncate(0);
    if (attempt == max_downloads) break;
    notify(fmt::format("{} does not have the hub's hash; downloading it again", file));
  }
  fs::remove(path);
  fail("{} from {} did not have the hub's hash {} in {} tries, so it was not kept", file, endpoint(),
       content.hash, max_downloads);
}

/// Whether it was made. It is relative to the folder of `link`, whatever its name is for now.
bool make_link(const fs::path& blob, const fs::path& link, const fs::path& for_now) {
  if (avoids_links()) return false;
  std::error_code error;
  fs::create_symlink(blob.lexically_relative(link.parent_path()), for_now, error);
  return !error;
}

}  // namespace

RepositoryCache::RepositoryCache(const fs::path& cache, std::string_view repository)
    : folder_(cache / folder_name(repository)), locks_(cache / ".locks" / folder_name(repository)) {}

std::string RepositoryCache::commit_of(std::string_view revision) const {
  if (is_commit(revision)) return std::string(revision);
  const fs::path ref = folder_ / "refs" / revision;
  if (!fs::is_regular_file(ref)) return {};
  std::string commit = read_bytes(ref, 1024);
  commit.erase(commit.find_last_not_of(" \r\n") + 1);
  return is_commit(commit) ? commit : "";
}

void RepositoryCache::set_commit(std::string_view revision, std::string_view commit) const {
  if (commit_of(revision) == commit) return;
  const fs::path path = folder_ / "refs" / revision;
  make_folder(path.parent_path());
  OutputFile ref(path);
  ref.write(commit);
  ref.commit();
}

bool RepositoryCache::is_writable(std::string_view commit) const {
  std::error_code error;
  fs::create_directories(notes(commit), error);
  return !error && access(notes(commit).c_str(), W_OK) == 0;
}

Listing RepositoryCache::files(std::string_view commit) const {
  Listing found;
  if (commit.empty() || !fs::is_directory(snapshot(commit))) return found;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(snapshot(commit))) {
    if (entry.is_regular_file())
      found[entry.path().lexically_relative(snapshot(commit))].size = static_cast<int64_t>(entry.file_size());
  }
  return found;
}

int64_t RepositoryCache::missing_bytes(const Content& content) const {
  int64_t stored = 0;
  for (const std::string& name : {content.hash, content.hash + ".incomplete"}) {
    const fs::path path = folder_ / "blobs" / name;
    if (fs::is_regular_file(path)) stored = std::max(stored, static_cast<int64_t>(fs::file_size(path)));
  }
  return std::max<int64_t>(content.size.value_or(0) - stored, 0);
}

void RepositoryCache::check_room(std::string_view what, int64_t bytes) const {
  make_folder(folder_ / "blobs");
  check_space(folder_ / "blobs", what, bytes);
}

std::optional<Listing> RepositoryCache::listing(std::string_view commit) const {
  try {
    if (const std::string pages = read_note(notes(commit) / "listing.json"); !pages.empty()) {
      return read_tree_pages(Json::parse(pages, ""));
    }
    return read_cached_tree(Json::load(folder_ / "trees" / fmt::format("{}.json", commit)));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void RepositoryCache::keep_listing(std::string_view commit, std::string_view pages) const {
  write_note(notes(commit) / "listing.json", pages);
}

void RepositoryCache::forget_listing(std::string_view commit) const {
  remove_if_possible(notes(commit) / "listing.json");
}

bool RepositoryCache::is_marked_absent(std::string_view commit, std::string_view file) const {
  return is_noted(folder_ / ".no_exist" / commit / file);
}

bool RepositoryCache::is_surely_absent(std::string_view commit, std::string_view file) const {
  return is_marked_absent(commit, file) && is_noted(notes(commit) / "absent" / file);
}

void RepositoryCache::mark_absent(std::string_view commit, std::string_view file) const {
  write_note(folder_ / ".no_exist" / commit / file, "");
  write_note(notes(commit) / "absent" / file, "");
}

bool RepositoryCache::is_damaged(std::string_view commit, std::string_view file, std::string hash) const {
  const fs::path link = snapshot(commit) / file;
  if (!fs::is_symlink(link)) return false;
  const fs::path blob = fs::read_symlink(link);
  if (blob.parent_path().filename() != "blobs") return false;
  if (hash.empty()) hash = blob.filename();
  const fs::path note = notes(commit) / "checked" / file;
  const std::string stamp = stamp_of(link);
  if (!is_hash(hash) || read_note(note) == stamp) return false;
  // Where the result cannot be noted, every run would read the weights twice.
  if (fs::file_size(link) > small_file_bytes && !is_writable(commit)) return false;
  if (!Content{hash}.is_in(link, file)) return true;
  write_note(note, stamp);
  return false;
}

fs::path RepositoryCache::keep_copy(std::string_view commit, std::string_view file) const {
  const fs::path link = snapshot(commit) / file;
  if (fs::file_size(link) > small_file_bytes) return {};
  fs::path copy = notes(commit) / "replaced" / file;
  make_folder(copy.parent_path());
  fs::copy_file(link, copy, fs::copy_options::overwrite_existing);
  return copy;
}

void RepositoryCache::add(std::string_view commit, std::string_view file, const std::string& etag,
                          const Content& content, const Download& download) const {
  const fs::path link = snapshot(commit) / file;
  const fs::path blob = folder_ / "blobs" / etag;
  make_folder(blob.parent_path());
  tag_as_cache(folder_.parent_path());
  // huggingface_hub takes the same lock. Without it, each process downloads to a file of its own.
  const auto lock = take_lock(locks_ / (etag + ".lock"), file);
  if (fs::is_regular_file(fs::symlink_status(link))) return;
  const PrivateName unshared(blob);
  // Some programs fill their file out of order, and only a hash would show the holes.
  const char* ending = content.hash.empty() ? ".ckernel.incomplete" : ".incomplete";
  const fs::path partial = lock ? fs::path(blob.string() + ending) : unshared.path();
  const bool stored = fs::exists(blob) && content.is_in(blob, file);
  if (!stored) receive(partial, file, content, download);

  make_folder(link.parent_path());
  const PrivateName entry(blob);
  if (make_link(blob, link, entry.path())) {
    if (!stored) fs::rename(partial, blob);
  } else if (stored) {
    fs::copy_file(blob, entry.path());
  } else {
    fs::rename(partial, entry.path());
  }
  fs::rename(entry.path(), link);
  remove_if_possible(folder_ / ".no_exist" / commit / file);
  write_note(notes(commit) / "checked" / file, stamp_of(link));
}

}  // namespace ck::hub
