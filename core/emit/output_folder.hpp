#pragma once

#include <string>
#include <vector>

#include "support/file.hpp"

namespace ck {

/// Files that appear in a folder together, once all are complete. The folder is made if it is missing.
class OutputFolder {
 public:
  /// Letters, digits, '_', '-' and '.', but no dot at the start.
  static bool is_plain_name(std::string_view name);

  OutputFolder(fs::path path, bool overwrite);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  /// Without commit(), leaves the folder as it was.
  ~OutputFolder();

  /// Where to write the file of this plain name for now. Fails if it would overwrite without leave.
  fs::path claim(const std::string& name);
  /// Returns the names of the files written. One that was claimed but not written is removed.
  std::vector<std::string> commit();

 private:
  fs::path path_;
  fs::path staging_;
  bool overwrite_;
  bool made_ = false;
  std::vector<std::string> claimed_;
};

}  // namespace ck
