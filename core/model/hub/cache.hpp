// One repository's part of the Hugging Face cache:
//   blobs/ETAG                 a file's content, with ETAG.incomplete while it arrives
//   snapshots/COMMIT/FILE      a link to the blob
//   refs/REVISION              the commit of a branch or tag
//   .no_exist/COMMIT/FILE      the commit has no such file
//   trees/COMMIT.json          all of the commit's files, if huggingface_hub listed them
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "support/descriptor.hpp"

namespace ck::hub {

bool is_commit(std::string_view text);

/// Names must be safe as parts of a path before they get here.
class RepositoryCache {
 public:
  RepositoryCache(const fs::path& cache, std::string_view repository);

  /// Empty if the revision has not been seen.
  std::string commit_of(std::string_view revision) const;
  void set_commit(std::string_view revision, std::string_view commit) const;

  fs::path snapshot(std::string_view commit) const { return folder_ / "snapshots" / commit; }
  bool is_known_absent(std::string_view commit, std::string_view file) const;
  void mark_absent(std::string_view commit, std::string_view file) const;

  /// Links the file to its blob. If there is no blob yet, `complete` must first append to what an
  /// earlier run received until that has `size` bytes, or fail.
  void add(std::string_view commit, std::string_view file, const std::string& etag, int64_t size,
           const std::function<void(GrowingFile&)>& complete) const;

 private:
  fs::path folder_;
  fs::path locks_;
};

}  // namespace ck::hub
