#include "input_stream.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include "support/descriptor.hpp"

namespace ck::cli {
namespace {

int close_unless_standard(std::FILE* file) { return file == stdin ? 0 : std::fclose(file); }

}  // namespace

InputStream::InputStream(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? stdin : std::fopen(path.c_str(), "re"), close_unless_standard) {
  struct stat status{};
  if (!file_ || fstat(descriptor(), &status) != 0) fail_with_errno(name_, "open");
  if (S_ISDIR(status.st_mode)) fail("{}: it is a folder, not a file", name_);
  if (!S_ISREG(status.st_mode)) return;
  start_ = lseek(descriptor(), 0, SEEK_CUR);
  size_ = status.st_size - start_;
}

size_t InputStream::read(std::span<char> into) {
  while (true) {
    const ssize_t count = ::read(descriptor(), into.data(), into.size());
    if (count >= 0) return count;
    if (errno != EINTR) fail_with_errno(name_, "read");
  }
}

bool InputStream::is_idle() const {
  pollfd watched{.fd = descriptor(), .events = POLLIN};
  return poll(&watched, 1, 0) == 0;
}

void InputStream::make_regular() {
  if (size_) return;
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail_with_errno(name_, "keep a temporary copy");
  };
  std::string path = (fs::temp_directory_path() / "ckrun-XXXXXX").string();
  const int made = mkstemp(path.data());
  check(made >= 0 && unlink(path.c_str()) == 0);
  decltype(file_) copy(fdopen(made, "w+"), close_unless_standard);
  check(copy != nullptr);
  std::vector<char> block(size_t{1} << 16);
  while (const size_t count = read(block)) check(std::fwrite(block.data(), 1, count, copy.get()) == count);
  check(std::fflush(copy.get()) == 0);
  size_ = ftello(copy.get());
  file_ = std::move(copy);
  rewind();
}

void InputStream::rewind() {
  if (lseek(descriptor(), start_, SEEK_SET) < 0) fail_with_errno(name_, "read");
}

}  // namespace ck::cli
