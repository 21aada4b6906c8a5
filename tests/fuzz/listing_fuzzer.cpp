// The input is the hub's listing of a commit, as it is sent or as huggingface_hub keeps it.
#include "fuzzer.hpp"
#include "hub/gguf_choice.hpp"
#include "hub/listing.hpp"
#include "hub/name.hpp"

namespace ck::fuzz {

std::vector<std::string> sources() {
  return {"core/hub/listing.cpp", "core/hub/name.cpp", "core/hub/gguf_choice.cpp"};
}

std::vector<std::string> seeds() {
  return {fmt::format(R"([[{{"type": "directory", "path": "a"}}, {{"type": "file", "path": "a/b", "size": 1,
                          "oid": "{0:040}"}}], [{{"type": "file", "path": "c", "lfs": {{"oid": "{0:064}"}}}}]])",
                      7),
          fmt::format(R"({{"format_version": 1, "files": {{"a/b": {{"size": 1, "blob_id": "{0:040}"}},
                          "c": {{"lfs_sha256": "{0:064}"}}}}}})",
                      7),
          R"([[{"type": "file", "path": "Q4/m-UD-Q4_K-00002-of-00002.gguf", "size": 1},
               {"type": "file", "path": "m-Q4_K.gguf"}, {"type": "file", "path": "mtp-Q4_K.gguf"}]])"};
}

void run(std::string_view input) {
  const Json root = Json::parse(input, "listing");
  const hub::Listing listing = root.is_array() ? hub::read_tree_pages(root) : hub::read_cached_tree(root);
  for (const hub::GgufModel& model : hub::with_tag(hub::gguf_models(listing, "org/m"), "Q4_K"))
    require(hub::is_inner_path(model.path), "a tag stands for a file in the snapshot");
  for (const auto& [path, content] : listing) {
    require((fs::path("/snapshot") / path).lexically_normal().native().starts_with("/snapshot/"),
            "a listed file lies in its snapshot");
    require(content.hash.find_first_of("/.") == std::string::npos, "a hash can name a blob");
  }
}

}  // namespace ck::fuzz
