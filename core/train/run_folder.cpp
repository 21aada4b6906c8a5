#include "train/run_folder.hpp"

#include <unistd.h>

#include "model/folder.hpp"

namespace ck {

RunFolder::RunFolder(fs::path path, bool resume)
    : path_(std::move(path)), made_(make_folder(path_)), lock_(path_) {
  if (!lock_.try_lock()) fail("{}: another run is using this folder", path_.string());
  if (is_present(checkpoint())) {
    if (!resume) {
      fail("{}: the folder is not empty: it holds a run; go on with --resume, or choose another --out",
           path_.string());
    }
  } else {
    // The checkpoint is the first file that a run writes.
    for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
      if (entry.path().string().starts_with(checkpoint().string()) && entry.path().extension() == ".partial")
        continue;
      fail("{}: the folder is not empty{}; choose another --out", path_.string(),
           resume ? ", and has no checkpoint to resume" : "");
    }
  }
  remove_partial_files();
}

RunFolder::~RunFolder() {
  if (made_) rmdir(path_.c_str());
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
