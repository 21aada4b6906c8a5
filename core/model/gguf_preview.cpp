#include "model/gguf_preview.hpp"

#include <algorithm>
#include <fstream>
#include <system_error>
#include <utility>

#include "formats/gguf/constants.hpp"
#include "formats/gguf/file.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/utf8.hpp"

namespace ck {
namespace {

// A header has some kilobytes without a vocabulary, and up to 16 MB with one.
constexpr int64_t first_request_bytes = 8 << 10;
constexpr int64_t largest_request_bytes = 8 << 20;
constexpr int64_t request_growth = 16;

/// It goes with the object.
class ScratchFolder {
 public:
  explicit ScratchFolder(fs::path path) : path_(std::move(path)) { make_folder(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

bool copy_header(hub::Repository& repository, const std::string& part, int64_t size, const fs::path& target) {
  GrowingFile copy(target);
  for (int64_t step = first_request_bytes; copy.size() < size && gguf::ends_within_header(target);
       step = std::min(step * request_growth, largest_request_bytes)) {
    if (copy.size() > gguf::max_header_bytes) return false;
    const auto bytes = repository.read(part, copy.size(), std::min(step, size - copy.size()));
    // Anything else may be a proxy's page, which the download knows how to deal with.
    if (!bytes || (copy.size() == 0 && !bytes->starts_with(gguf::magic))) return false;
    copy.append(*bytes);
  }
  fs::resize_file(target, size);
  return true;
}

// These are the only tensors whose values go into a graph.
bool copy_rope_tables(hub::Repository& repository, const gguf::File& model, const fs::path& folder) {
  for (const auto& [name, tensor] : model.tensors) {
    if (name.find("rope_") == std::string::npos || !tensor.dtype) continue;
    const int64_t size = byte_size(*tensor.dtype, element_count(tensor.shape));
    if (size == 0 || size > largest_request_bytes) continue;
    const fs::path& path = tensor.file->path();
    const auto bytes = repository.read(path.lexically_relative(folder).native(), tensor.offset, size);
    if (!bytes) return false;
    std::fstream part(path, std::ios::in | std::ios::out | std::ios::binary);
    if (!part.seekp(tensor.offset).write(bytes->data(), size).flush()) fail_with_errno(path, "write");
  }
  return true;
}

}  // namespace

void preview_gguf(hub::Repository& repository, std::span<const std::string> parts,
                  const std::function<void(const fs::path& file)>& check) {
  const ScratchFolder scratch(repository.scratch());
  try {
    for (const std::string& part : parts) {
      const std::optional<int64_t> size = repository.size_of(part);
      if (!size || !copy_header(repository, part, *size, scratch.path() / part)) return;
    }
    const fs::path first = scratch.path() / parts.front();
    if (copy_rope_tables(repository, gguf::File::read(first), scratch.path())) check(first);
  } catch (Error& error) {
    error.reword(utf8::replace_all(error.what(), scratch.path().string() + "/", ""));
    throw;
  }
}

}  // namespace ck
