// The hub's protocol, for one repository. Nothing here knows of the cache.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "hub/content.hpp"
#include "hub/http.hpp"
#include "support/descriptor.hpp"

namespace ck::hub {

/// The answer to whether there is a file.
struct Description {
  enum class Kind {
    found,
    /// The hub's own "entry not found", for `commit`.
    absent,
    /// Any other 404. A mirror or a proxy may give it for a file that exists.
    unanswered
  };

  Kind kind;
  std::string commit;
  /// Safe as a file's name, or empty.
  std::string etag;
  Content content;
};

/// A brief question has one short try, for when the cache can serve without its answer.
enum class Patience { brief, full };

class Server {
 public:
  explicit Server(std::string repository);

  /// With `expected`, the file is known to be there, so a 404 is a fault like any other.
  Description describe(std::string_view revision, std::string_view file, Patience patience, bool expected);
  /// The pages of the revision's listing, as a JSON list. Empty if they cannot be had, as from many mirrors.
  std::string list(std::string_view revision, Patience patience);
  /// Appends to `partial` until the file has arrived whole, or fails. The hash is the caller's to check.
  void download(std::string_view commit, std::string_view file, std::optional<int64_t> size,
                GrowingFile& partial);
  /// So many bytes of a file. None if they do not come, or would come only after much else of the file.
  std::optional<std::string> read(std::string_view commit, std::string_view file, int64_t offset,
                                  int64_t size);

 private:
  std::string url(std::string_view revision, std::string_view file) const;
  void set_patience(Patience patience);
  std::string explain(const Response& response, std::string_view revision, std::string_view file);

  std::string repository_;
  HttpClient http_;
};

}  // namespace ck::hub
