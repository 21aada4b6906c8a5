#include "train/run/run_folder.hpp"

#include <unistd.h>

#include <utility>

#include "model/folder.hpp"
#include "support/optional_file.hpp"

namespace ck {

RunFolder::RunFolder(fs::path path, bool resume)
    : path_(std::move(path)), made_(make_folder(path_)), lock_(path_) {
  if (!lock_.try_lock()) fail("{}: another run is using this folder", path_.string());
  if (is_present(checkpoint())) {
    if (!resume) {
      fail(Remedy::resume_or_choose_folder, "{}: the folder is not empty: it holds a run", path_.string());
    }
  } else {
    // The checkpoint is the first file that a run writes.
    for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
      if (entry.path().string().starts_with(checkpoint().string()) && entry.path().extension() == ".partial")
        continue;
      fail(Remedy::choose_folder, "{}: the folder is not empty{}", path_.string(),
           resume ? ", and has no checkpoint to resume" : "");
    }
  }
  remove_partial_files();
}

RunFolder::~RunFolder() {
  unlink(pending_config().c_str());
  if (made_) rmdir(path_.c_str());
}

bool RunFolder::holds_result() const {
  return is_present(path_ / files::weights) || is_present(path_ / files::adapter_weights);
}

void RunFolder::require_room(int64_t bytes) const {
  std::error_code unknown;
  const fs::space_info disk = fs::space(path_, unknown);
  // Some network file systems report no size.
  if (unknown || disk.capacity == 0) return;
  if (is_present(checkpoint())) bytes -= static_cast<int64_t>(fs::file_size(checkpoint()));
  if (std::cmp_less_equal(bytes, disk.available)) return;
  fail("{}: the checkpoints and the result need {}, but the disk has only {} free", path_.string(),
       format_bytes(bytes), format_bytes(static_cast<int64_t>(disk.available)));
}

void RunFolder::sync() const {
  if (fs::is_directory(merged())) Descriptor(merged()).sync();
  lock_.sync();
}

// A killed run leaves them, and they may be as large as a checkpoint.
void RunFolder::remove_partial_files() const {
  for (const fs::path& folder : {path_, merged()}) {
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
      if (entry.path().extension() == ".partial") fs::remove(entry.path());
    }
  }
}

}  // namespace ck
