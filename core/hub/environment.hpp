// The settings that environment variables give, under the names that huggingface_hub uses.
#pragma once

#include <string>

#include "hub/http.hpp"
#include "support/file.hpp"

namespace ck::hub {

fs::path cache_folder();
/// Without a slash at the end.
std::string endpoint();
bool is_offline();
/// Snapshots are to hold the files themselves, as on a disk that has no symbolic links.
bool avoids_links();
HttpOptions http_options();
/// How long a question may take when the cache can serve without its answer.
long seconds_before_cache();

}  // namespace ck::hub
