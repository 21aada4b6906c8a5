#include "model/hub/cache.hpp"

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
  GrowingFile tag(path);
  tag.append("Signature: 8a477f597d28d172789f06886806bc55\n");
}

}  // namespace

bool is_commit(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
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
  make_folder(path.parent_path());
  OutputFile ref(path);
  ref.write(commit);
  ref.commit();
}

bool RepositoryCache::is_known_absent(std::string_view commit, std::string_view file) const {
  if (fs::exists(folder_ / ".no_exist" / commit / file)) return true;
  const fs::path listing = folder_ / "trees" / fmt::format("{}.json", commit);
  try {
    const Json tree = Json::load(listing);
    return tree.integer_or("format_version", 0) == 1 && !tree.at("files").find(file);
  } catch (const Error&) {
    return false;  // It is optional, and only its owner may read it.
  }
}

void RepositoryCache::mark_absent(std::string_view commit, std::string_view file) const {
  const GrowingFile marker(folder_ / ".no_exist" / commit / file);
}

void RepositoryCache::add(std::string_view commit, std::string_view file, const std::string& etag,
                          int64_t size, const std::function<void(GrowingFile&)>& complete) const {
  // huggingface_hub takes the same lock.
  const GrowingFile lock(locks_ / (etag + ".lock"));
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
    GrowingFile partial(incomplete);
    if (partial.size() > size) partial.truncate(0);
    check_space(blob.parent_path(), file, size - partial.size());
    complete(partial);
    partial.sync();
    make_folder(target.parent_path());
    fs::rename(incomplete, target);
  }
  if (fs::exists(link)) return;
  make_folder(link.parent_path());
  fs::remove(link);  // It may lead to a blob that was deleted.
  std::error_code error;
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  if (error) {
    fail("{}: cannot make the link: {}; on a disk without links, set HF_HUB_DISABLE_SYMLINKS=1",
         link.string(), error.message());
  }
}

}  // namespace ck::hub
