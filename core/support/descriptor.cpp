#include "support/descriptor.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace ck {
namespace {

fs::path with_folder_made(fs::path file) {
  if (file.has_parent_path()) make_folder(file.parent_path());
  return file;
}

}  // namespace

void fail_with_errno(const fs::path& path, std::string_view action) {
  const std::string cause = std::generic_category().message(errno);
  fail("{}: cannot {}: {}", path.string(), action, cause);
}

bool make_folder(const fs::path& path) {
  std::error_code error;
  const bool made = fs::create_directories(path, error);
  if (error) fail("{}: cannot make the folder: {}", path.string(), error.message());
  return made;
}

Descriptor::Descriptor(fs::path path) : Descriptor(std::move(path), O_RDONLY, "open") {}

Descriptor::Descriptor(fs::path path, int flags, std::string_view action)
    : path_(std::move(path)), number_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  check(number_ >= 0, action);
}

Descriptor::~Descriptor() { close(number_); }

void Descriptor::sync() const { check(fsync(number_) == 0, "write"); }

bool Descriptor::try_lock() const {
  const bool locked = flock(number_, LOCK_EX | LOCK_NB) == 0;
  check(locked || errno == EWOULDBLOCK, "lock");
  return locked;
}

void Descriptor::lock() const { check(flock(number_, LOCK_EX) == 0, "lock"); }

void Descriptor::check(bool succeeded, std::string_view action) const {
  if (!succeeded) fail_with_errno(path_, action);
}

GrowingFile::GrowingFile(const fs::path& path)
    : Descriptor(with_folder_made(path), O_WRONLY | O_CREAT, "write"), size_(lseek(number(), 0, SEEK_END)) {}

// With explicit offsets, two downloads write the same bytes to the same places even where locks do nothing.
void GrowingFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(number(), bytes.data(), bytes.size(), size_);
    if (count < 0 && errno == EINTR) continue;
    check(count >= 0, "write");
    size_ += count;
    bytes.remove_prefix(count);
  }
}

void GrowingFile::truncate(int64_t size) {
  check(ftruncate(number(), size) == 0, "write");
  size_ = size;
}

}  // namespace ck
