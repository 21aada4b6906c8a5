#include "hub/listing.hpp"

#include <limits>

#include "hub/name.hpp"

namespace ck::hub {
namespace {

void add_entry(Listing& listing, std::string_view path, std::string_view hash, const Json& entry) {
  if (!is_inner_path(path)) entry.reject("the path leads out of the repository");
  // The hub blanks the hashes of a gated model.
  Content content{is_hash(hash) ? std::string(hash) : ""};
  if (const auto size = entry.find("size"))
    content.size = size->integer(0, std::numeric_limits<int64_t>::max());
  listing.emplace(path, std::move(content));
}

}  // namespace

Listing read_tree_pages(const Json& pages) {
  Listing listing;
  for (const Json& page : pages.items()) {
    for (const Json& entry : page.items()) {
      if (entry.at("type").string() != "file") continue;
      // For a file in LFS, the entry's own hash is that of the pointer.
      add_entry(listing, entry.at("path").string(), entry.find("lfs").value_or(entry).string_or("oid", ""),
                entry);
    }
  }
  if (listing.empty()) pages.reject("there is no file");
  return listing;
}

Listing read_cached_tree(const Json& tree) {
  tree.at("format_version").integer(1, 1);
  Listing listing;
  for (const auto& [path, entry] : tree.at("files").members()) {
    add_entry(listing, path, entry.string_or("lfs_sha256", entry.string_or("blob_id", "")), entry);
  }
  return listing;
}

}  // namespace ck::hub
