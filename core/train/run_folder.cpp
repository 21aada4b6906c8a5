#include "train/run_folder.hpp"

#include <sys/file.h>

#include "model/folder.hpp"

namespace ck {
namespace {

bool make_folder(const fs::path& path) {
  std::error_code error;
  const bool made = fs::create_directories(path, error);
  if (error) fail("{}: cannot make the folder: {}", path.string(), error.message());
  return made;
}

}  // namespace

RunFolder::RunFolder(fs::path path, bool resume)
    : path_(std::move(path)), made_(make_folder(path_)), lock_(path_, O_RDONLY | O_DIRECTORY) {
  const bool locked = flock(lock_.number(), LOCK_EX | LOCK_NB) == 0;
  if (!locked && errno == EWOULDBLOCK) fail("{}: another run is using this folder", path_.string());
  lock_.check(locked, "lock");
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
  if (fs::is_directory(merged())) Descriptor(merged(), O_RDONLY).sync();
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
