// All the files of one commit.
#pragma once

#include <map>
#include <string>

#include "hub/content.hpp"
#include "support/json.hpp"

namespace ck::hub {

/// By path. Each is safe within a snapshot.
using Listing = std::map<std::string, Content, std::less<>>;

/// `pages` is a list of the answers of the hub's tree API.
Listing read_tree_pages(const Json& pages);
/// `tree` is the file in which huggingface_hub keeps a listing.
Listing read_cached_tree(const Json& tree);

}  // namespace ck::hub
