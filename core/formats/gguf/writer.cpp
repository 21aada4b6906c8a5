#include "formats/gguf/writer.hpp"

#include <algorithm>
#include <ranges>

#include "formats/gguf/constants.hpp"
#include "formats/gguf/file.hpp"
#include "support/arithmetic.hpp"
#include "support/error.hpp"

namespace ck::gguf {
namespace {

constexpr uint32_t written_version = 3;
constexpr std::string_view first_key = "general.architecture";

template <class T>
void append_number(std::string& header, T value) {
  header.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void append_string(std::string& header, std::string_view text) {
  append_number<uint64_t>(header, text.size());
  header += text;
}

void append_entry(std::string& header, const Entry& entry) {
  append_string(header, entry.key);
  if (entry.is_list) append_number(header, ValueType::array);
  append_number(header, entry.type);
  if (entry.type == ValueType::array) entry.reject("a list of lists cannot be written");
  if (entry.is_list) {
    append_number<uint64_t>(header, entry.type == ValueType::string
                                        ? entry.strings().size()
                                        : entry.bytes.size() / size_of(entry.type));
  }
  header += entry.bytes;
}

/// Past the end of the table if there is none.
size_t type_number(DType dtype) {
  return std::ranges::find(tensor_types, dtype, parse_dtype) - tensor_types.begin();
}

void append_tensor(std::string& header, const TensorEntry& tensor, int64_t offset) {
  if (!has_type_for(tensor.dtype)) fail("GGUF has no type for {}", name_of(tensor.dtype));
  if (tensor.shape.empty() || std::ssize(tensor.shape) > max_axes || tensor.bytes() == 0 ||
      tensor.shape.back() % block_elements(tensor.dtype) != 0)
    fail("GGUF cannot hold {} of shape {}", name_of(tensor.dtype), describe(tensor.shape));
  append_string(header, tensor.name);
  append_number(header, static_cast<uint32_t>(tensor.shape.size()));
  // The file lists the innermost axis first.
  for (const int64_t extent : std::views::reverse(tensor.shape)) append_number(header, extent);
  append_number(header, static_cast<uint32_t>(type_number(tensor.dtype)));
  append_number(header, offset);
}

std::string header_of(const Metadata& metadata, std::span<const TensorEntry> tensors) {
  if (const Entry* alignment = metadata.find("general.alignment")) alignment->reject("it cannot be chosen");
  std::string header(magic);
  append_number(header, written_version);
  append_number<uint64_t>(header, tensors.size());
  append_number<uint64_t>(header, metadata.entries.size());
  // Programs that read only a file's start look for the architecture there.
  if (const Entry* first = metadata.find(first_key)) append_entry(header, *first);
  for (const auto& [key, entry] : metadata.entries) {
    if (key != first_key) append_entry(header, entry);
  }
  for (int64_t offset = 0; const TensorEntry& tensor : tensors) {
    about(fmt::format("tensor '{}'", tensor.name), [&] { append_tensor(header, tensor, offset); });
    offset += round_up(tensor.bytes(), usual_alignment);
  }
  if (std::ssize(header) > max_header_bytes)
    fail("the header is over the limit of {}", format_bytes(max_header_bytes));
  return header;
}

}  // namespace

bool has_type_for(DType dtype) { return dtype != DType::int32 && type_number(dtype) < tensor_types.size(); }

int64_t file_size(const Metadata& metadata, std::span<const TensorEntry> tensors) {
  int64_t size = round_up(std::ssize(header_of(metadata, tensors)), usual_alignment);
  for (const TensorEntry& tensor : tensors) size += round_up(tensor.bytes(), usual_alignment);
  return size;
}

Writer::Writer(const fs::path& path, const Metadata& metadata, std::span<const TensorEntry> tensors)
    : file_(path) {
  const std::string header = header_of(metadata, tensors);
  for (const TensorEntry& tensor : tensors) sizes_.push_back(tensor.bytes());
  file_.write(header);
  pad(std::ssize(header));
}

void Writer::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    if (tensor_ == sizes_.size()) fail("there are more bytes than the tensors have");
    const int64_t count = std::min(std::ssize(bytes), sizes_[tensor_] - written_);
    file_.write(bytes.first(count));
    bytes = bytes.subspan(count);
    written_ += count;
    if (written_ < sizes_[tensor_]) continue;
    pad(written_);
    written_ = 0;
    ++tensor_;
  }
}

void Writer::commit() {
  if (tensor_ != sizes_.size()) fail("only {} of {} tensors were written", tensor_, sizes_.size());
  file_.commit();
}

void Writer::pad(int64_t written) {
  file_.write(std::string(round_up(written, usual_alignment) - written, '\0'));
}

}  // namespace ck::gguf
