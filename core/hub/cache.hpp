// One repository's part of the Hugging Face cache:
//   blobs/ETAG                      a file's content, with ETAG.incomplete while it arrives
//   snapshots/COMMIT/FILE           a link to the blob, or on a disk without links the file
//   refs/REVISION                   the commit of a branch or tag
//   .no_exist/COMMIT/FILE           some program took the commit to have no such file
//   trees/COMMIT.json               all of the commit's files, if huggingface_hub listed them
// and ckernel's own notes, which may be deleted:
//   .ckernel/COMMIT/listing.json    as the hub sent it. In trees/, it would have huggingface_hub refuse
//                                   the snapshot offline, for lack of the files that we do not need
//   .ckernel/COMMIT/absent/FILE     the hub itself said that there is no such file
//   .ckernel/COMMIT/checked/FILE    the size and time that the file had when its hash was right
//   .ckernel/COMMIT/replaced/FILE   a small file whose hash was wrong, in case that was an edit
//   .ckernel/COMMIT/scratch.*/      for a moment, before a download
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "hub/content.hpp"
#include "hub/listing.hpp"
#include "support/descriptor.hpp"

namespace ck::hub {

/// Names must be safe as parts of a path before they get here. Notes are left out where they cannot be
/// written, so that a read-only cache serves.
class RepositoryCache {
 public:
  /// Appends to what has been received, until the file is whole.
  using Download = std::function<void(GrowingFile& partial)>;

  RepositoryCache(const fs::path& cache, std::string_view repository);

  /// Empty if the revision has not been seen.
  std::string commit_of(std::string_view revision) const;
  void set_commit(std::string_view revision, std::string_view commit) const;
  fs::path snapshot(std::string_view commit) const { return folder_ / "snapshots" / commit; }

  bool is_writable(std::string_view commit) const;

  /// The files that the snapshot has, with their sizes alone.
  Listing files(std::string_view commit) const;
  /// How much of a file is yet to be stored.
  int64_t missing_bytes(const Content& content) const;
  /// Fails unless the disk has that much free. `what` names the files.
  void check_room(std::string_view what, int64_t bytes) const;
  /// A name for a folder that no other process uses.
  fs::path scratch(std::string_view commit) const { return notes(commit) / ("scratch" + partial_suffix()); }

  std::optional<Listing> listing(std::string_view commit) const;
  void keep_listing(std::string_view commit, std::string_view pages) const;
  void forget_listing(std::string_view commit) const;

  /// By any program, which may have believed a mirror's passing fault.
  bool is_marked_absent(std::string_view commit, std::string_view file) const;
  bool is_surely_absent(std::string_view commit, std::string_view file) const;
  void mark_absent(std::string_view commit, std::string_view file) const;

  /// Whether a file of the snapshot differs from `hash`, or if that is empty from its blob's name. It is
  /// read once, and again when it has changed. A file that is no link may be the user's, and is trusted.
  bool is_damaged(std::string_view commit, std::string_view file, std::string hash) const;
  /// Copies a small file to the notes, and returns where. Empty for a large one.
  fs::path keep_copy(std::string_view commit, std::string_view file) const;

  /// Puts the file into the snapshot, from a blob that has `content`, or else by `download`.
  void add(std::string_view commit, std::string_view file, const std::string& etag, const Content& content,
           const Download& download) const;

 private:
  fs::path notes(std::string_view commit) const { return folder_ / ".ckernel" / commit; }

  fs::path folder_;
  fs::path locks_;
};

}  // namespace ck::hub
