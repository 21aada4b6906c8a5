#include "support/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "support/descriptor.hpp"

namespace ck {
namespace {

// A snapshot of the hub's cache that is copied without its blobs has such links.
[[noreturn]] void fail_to_open(const fs::path& path) {
  if (errno != ENOENT) fail_with_errno(path, "open");
  std::error_code no_link;
  const fs::path target = fs::read_symlink(path, no_link);
  if (!no_link) fail("{}: it is a link to {}, which is missing", path.string(), target.string());
  errno = ENOENT;
  fail_with_errno(path, "open");
}

}  // namespace

// O_NONBLOCK keeps a named pipe from hanging the open; it has no effect on regular files.
InputFile::InputFile(fs::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail_to_open(path_);
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail("{}: not a regular file", path_.string());
  }
  size_ = status.st_size;
  written_ = status.st_mtim;
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read(int64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno(path_, "read");
    if (count == 0) fail("{}: the file ends early, at byte {}", path_.string(), offset);
    offset += count;
    out = out.subspan(count);
  }
}

void InputFile::check_unchanged() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_with_errno(path_, "read");
  if (status.st_size != size_ || status.st_mtim.tv_sec != written_.tv_sec ||
      status.st_mtim.tv_nsec != written_.tv_nsec)
    fail("{}: the file has changed since it was opened", path_.string());
}

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path_, ignored);
  if (fs::is_regular_file(status)) path_ = fs::canonical(path_);  // Write through a symbolic link.
  if (fs::is_regular_file(status) || !fs::exists(status)) {
    temporary_ = path_.string() + partial_suffix();
  }
  const fs::path& target = temporary_.empty() ? path_ : temporary_;
  descriptor_ = open(target.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with_errno(path_, "write");
  if (fs::is_regular_file(status))
    fchmod(descriptor_, static_cast<mode_t>(status.permissions() & fs::perms::all));
}

OutputFile::~OutputFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno(path_, "write");
    bytes = bytes.subspan(count);
  }
}

void OutputFile::commit() {
  if (temporary_.empty()) return;
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail_with_errno(path_, "write");
  }
  temporary_.clear();
}

std::string partial_suffix() {
  std::random_device random;
  return fmt::format(".{:08x}{:08x}.partial", random(), random());
}

std::string read_bytes(const fs::path& path, int64_t max_bytes) {
  const InputFile file(path);
  if (file.size() > max_bytes) {
    fail("{}: {} is over the limit of {}", path.string(), format_bytes(file.size()), format_bytes(max_bytes));
  }
  std::string text(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double value = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGTPE";
  while (value >= 999.95) {  // Such a value would be rounded to 1000.0.
    value /= 1000;
    prefixes.remove_prefix(1);
  }
  return fmt::format("{:.1f} {}B", value, prefixes.front());
}

}  // namespace ck
