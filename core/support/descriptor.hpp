// What InputFile and OutputFile do not do: locks, folders, and files that grow in place.
#pragma once

#include "support/error.hpp"
#include "support/file.hpp"

namespace ck {

/// Such as "a.json: cannot write: No space left on device".
[[noreturn]] void fail_with_errno(const fs::path& path, std::string_view action);

/// Makes the folders above it too. Returns false if it was there already.
bool make_folder(const fs::path& path);

/// An open file or folder.
class Descriptor {
 public:
  /// For reading.
  explicit Descriptor(fs::path path);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  /// Puts what has been written on the disk.
  void sync() const;
  /// Both take an exclusive flock, until it is closed. The first returns false if another process has it.
  bool try_lock() const;
  void lock() const;

 protected:
  Descriptor(fs::path path, int flags, std::string_view action);
  int number() const { return number_; }
  void check(bool succeeded, std::string_view action) const;

 private:
  fs::path path_;
  int number_;
};

/// A file that is written at its end. It is made if it is missing, with the folders above it.
class GrowingFile : public Descriptor {
 public:
  explicit GrowingFile(const fs::path& path);

  int64_t size() const { return size_; }
  void append(std::string_view bytes);
  void truncate(int64_t size);

 private:
  int64_t size_;
};

}  // namespace ck
