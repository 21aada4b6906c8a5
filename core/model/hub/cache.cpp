#include "model/hub/cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "model/hub/environment.hpp"
#include "support/error.hpp"
#include "support/json.hpp"

namespace ck::hub {
namespace {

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
  OpenFile tag(path);
  tag.append("Signature: 8a477f597d28d172789f06886806bc55\n");
}

}  // namespace

bool is_commit(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

OpenFile::OpenFile(fs::path path) : path_(std::move(path)) {
  fs::create_directories(path_.parent_path());
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_to("write");
  size_ = lseek(descriptor_, 0, SEEK_END);
}

OpenFile::~OpenFile() { close(descriptor_); }

// With explicit offsets, two downloads write the same bytes to the same places even where locks do nothing.
void OpenFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), size_);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("write");
    size_ += count;
    bytes.remove_prefix(count);
  }
}

void OpenFile::clear() {
  if (ftruncate(descriptor_, 0) != 0) fail_to("write");
  size_ = 0;
}

void OpenFile::sync() const {
  if (fsync(descriptor_) != 0) fail_to("write");
}

bool OpenFile::try_lock() const { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0; }

void OpenFile::lock() const {
  if (flock(descriptor_, LOCK_EX) != 0) fail_to("lock");
}

void OpenFile::fail_to(std::string_view action) const {
  const std::string cause = std::generic_category().message(errno);
  fail("{}: cannot {}: {}", path_.string(), action, cause);
}

RepositoryCache::RepositoryCache(const fs::path& cache, std::string_view repository)
    : folder_(cache / folder_name(repository)), locks_(cache / ".locks" / folder_name(repository)) {}

std::string RepositoryCache::commit_of(std::string_view revision) const {
  if (is_commit(revision)) return std::string(revision);
  const fs::path ref = folder_ / "refs" / revision;
  if (!fs::is_regular_file(ref)) return {};
  std::string commit = read_text(ref, 1024);
  commit.erase(commit.find_last_not_of(" \r\n") + 1);
  return is_commit(commit) ? commit : "";
}

void RepositoryCache::set_commit(std::string_view revision, std::string_view commit) const {
  if (commit_of(revision) == commit) return;
  const fs::path path = folder_ / "refs" / revision;
  fs::create_directories(path.parent_path());
  OutputFile ref(path);
  ref.write(commit);
  ref.commit();
}

bool RepositoryCache::is_known_absent(std::string_view commit, std::string_view file) const {
  if (fs::exists(folder_ / ".no_exist" / commit / file)) return true;
  const fs::path listing = folder_ / "trees" / fmt::format("{}.json", commit);
  if (!fs::exists(listing)) return false;
  const Json tree = Json::load(listing);
  return tree.integer_or("format_version", 0) == 1 && !tree.at("files").find(file);
}

void RepositoryCache::mark_absent(std::string_view commit, std::string_view file) const {
  const OpenFile marker(folder_ / ".no_exist" / commit / file);
}

void RepositoryCache::add(std::string_view commit, std::string_view file, const std::string& etag,
                          int64_t size, const std::function<void(OpenFile&)>& complete) const {
  const OpenFile lock(locks_ / (etag + ".lock"));
  if (!lock.try_lock()) {
    notify(fmt::format("waiting for another download of {}", file));
    lock.lock();
  }
  const fs::path link = snapshot(commit) / file;
  const fs::path blob = folder_ / "blobs" / etag;
  const fs::path target = avoids_links() ? link : blob;
  tag_as_cache(folder_.parent_path());
  if (!fs::exists(target) || std::cmp_not_equal(fs::file_size(target), size)) {
    const fs::path incomplete = blob.string() + ".incomplete";
    OpenFile partial(incomplete);
    if (partial.size() > size) partial.clear();
    check_space(blob.parent_path(), file, size - partial.size());
    complete(partial);
    partial.sync();
    fs::create_directories(target.parent_path());
    fs::rename(incomplete, target);
  }
  if (fs::exists(link)) return;
  fs::create_directories(link.parent_path());
  fs::remove(link);  // It may lead to a blob that was deleted.
  std::error_code error;
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  if (error) {
    fail("{}: cannot make the link: {}; on a disk without links, set HF_HUB_DISABLE_SYMLINKS=1",
         link.string(), error.message());
  }
}

}  // namespace ck::hub
