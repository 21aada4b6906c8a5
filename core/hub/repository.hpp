// The files of one revision on the Hugging Face hub, kept in the cache that huggingface_hub uses.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hub/cache.hpp"
#include "hub/name.hpp"
#include "hub/server.hpp"

namespace ck::hub {

/// A cache that another program filled does not tell of the files that it never asked for. Offline, that
/// is worth a warning only for a file that many repositories have.
enum class Occurrence { common, rare };

/// It starts at the commit that the cache has for the revision, and asks only what the cache cannot answer.
class Repository {
 public:
  explicit Repository(Name name);

  /// Whether the file is in the cache, or is known not to exist. Neither makes a request.
  bool has(std::string_view file) const;
  bool lacks(std::string_view file) const;

  /// Comes before any fetch. If the cached commit `suffices`, it is kept, and a server that is out of reach
  /// does not stop `fetch_optional`. Otherwise a branch is followed to its newest commit.
  void choose_commit(bool suffices);
  /// Both return whether the snapshot now has the file, with the right content.
  bool fetch(std::string_view file);
  bool fetch_optional(std::string_view file, Occurrence occurrence);
  /// The paths of the files directly in a folder. Without a listing: those in the cache, and `likely`.
  std::vector<std::string> files_in(std::string_view subfolder, std::initializer_list<const char*> likely);
  /// The listing if it is at hand, or else the files in the cache. It makes no request.
  Listing known_files() const { return listing_ ? *listing_ : cache_.files(commit_); }
  /// The same, but it asks for a listing that is missing, even of a revision whose commit is not known.
  Listing all_files();
  /// It asks only for a file that is not listed. None if it is absent, or if the size cannot be learnt.
  std::optional<int64_t> size_of(std::string_view file);
  /// Some bytes of a file whose size is known, which are neither checked nor kept. None if they cannot be
  /// had.
  std::optional<std::string> read(std::string_view file, int64_t offset, int64_t size);
  /// Fails unless the disk can take those of the listed `files` that are yet to be fetched.
  void check_room(std::span<const std::string> files) const;
  /// Points the revision at this commit. It comes last, so that a failure leaves the old one in use.
  void finish() const;

  const Name& name() const { return name_; }
  bool has_listing() const { return listing_.has_value(); }
  /// Empty until it is known.
  const std::string& commit() const { return commit_; }
  fs::path folder() const { return cache_.snapshot(commit_); }
  /// A name for a folder in the cache, which the caller makes and removes.
  fs::path scratch() const { return cache_.scratch(commit_); }

 private:
  void set_commit(std::string commit);
  bool is_listed(std::string_view file) const { return listing_ && listing_->contains(file); }
  bool is_damaged(std::string_view file) const;
  void ask_for_listing(Patience patience);
  std::optional<Description> look_up(std::string_view file, Patience patience);
  void download(std::string_view file, Description remote);
  void repair(std::string_view file);
  Server& server();

  Name name_;
  RepositoryCache cache_;
  std::string commit_;
  std::optional<Listing> listing_;
  std::optional<Server> server_;
  bool from_cache_ = false;
  bool asked_for_listing_ = false;
  /// Why no more optional files are asked for. Empty while they are.
  std::string out_of_reach_;
  bool warned_of_gaps_ = false;
  bool warned_of_hashes_ = false;
};

}  // namespace ck::hub
