#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "helpers/testing.hpp"
#include "mock_server.hpp"

namespace ck::test {

inline constexpr const char* tiny = "hf:org/tiny";
inline constexpr const char* first_commit = "0123456789abcdef0123456789abcdef01234567";

/// A hub with one repository, which redirects to a store on another port for weights, and an empty cache.
struct MockHub {
  MockHub();
  MockHub(const MockHub&) = delete;
  MockHub& operator=(const MockHub&) = delete;
  ~MockHub();

  /// The repository becomes that model of the fixtures, with an empty tokenizer.json.
  void publish(std::string_view model);
  /// Puts a file into the cache as another program would have, with any content.
  void cache_file(const std::string& file, const std::string& content) const;
  void mark_absent(const std::string& file) const;
  void clear_cache() const { fs::remove_all(home.path() / "hub"); }

  std::string hash(const std::string& file) const;
  fs::path repository() const { return home.path() / "hub" / "models--org--tiny"; }
  fs::path snapshot() const { return repository() / "snapshots" / first_commit; }
  /// From `home`.
  std::string weights_blob() const { return "hub/models--org--tiny/blobs/" + hash("model.safetensors"); }
  bool arrived(const std::string& file = "model.safetensors") const;
  bool is_marked_absent(const std::string& file) const;
  /// The Range header of each download from the store since the last call, such as "[][bytes=5-]".
  std::string downloads();
  /// The requests to the hub since the last call, such as "HEAD config.json, list, GET config.json".
  std::string requests();

  TempDir home;
  std::map<std::string, std::string> files;
  /// What the listing says of a file that is too large to be made.
  std::map<std::string, size_t> listed_sizes;
  std::string head = first_commit;
  bool lists_files = true;
  size_t page_entries = 1000;
  bool store_resumes = true;
  std::function<void(const Request&, Reply&)> alter_hub;
  std::function<void(const Request&, Reply&)> alter_store;
  /// The seconds of each wait before a retry.
  std::vector<int64_t> pauses;
  std::string notices;
  MockServer store{[this](const Request& request) { return answer_store(request); }};
  MockServer server{[this](const Request& request) { return answer_hub(request); }};

 private:
  Reply answer_listing(const Request& request) const;
  Reply answer_file(const Request& request) const;
  Reply answer_hub(const Request& request) const;
  Reply answer_store(const Request& request) const;

  std::list<ScopedEnv> environment_;
};

/// Opens the model, with its weights.
void open_tiny();

}  // namespace ck::test
