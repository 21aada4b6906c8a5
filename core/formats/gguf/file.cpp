#include "formats/gguf/file.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <limits>

#include <fmt/format.h>

#include "formats/gguf/constants.hpp"
#include "support/arithmetic.hpp"
#include "support/text_file.hpp"

namespace ck::gguf {
namespace {

constexpr int max_list_depth = 8;
constexpr int64_t max_parts = 65'535;
constexpr int64_t any_size = std::numeric_limits<int64_t>::max();

std::optional<DType> weight_dtype(std::string_view type) {
  const std::optional<DType> dtype = parse_dtype(type);
  return dtype == DType::int32 ? std::nullopt : dtype;
}

class HeaderCutShort : public Error {
 public:
  using Error::Error;
};

/// Walks a header. Every size is held against the file and the limit before anything is allocated.
class Cursor {
 public:
  explicit Cursor(const InputFile& file) : file_(file) {}

  int64_t position() const { return position_; }
  std::string since(int64_t start) const { return bytes_.substr(start, position_ - start); }

  /// The view is valid until the next call.
  std::string_view take(int64_t size) {
    if (size > file_.size() - position_)
      throw HeaderCutShort("the header runs past the end of the file; the download may be incomplete");
    if (size > max_header_bytes - position_)
      fail("the header is over the limit of {}", format_bytes(max_header_bytes));
    if (const int64_t loaded = std::ssize(bytes_); position_ + size > loaded) {
      bytes_.resize(std::min(position_ + size + read_ahead, file_.size()));
      file_.read(loaded, std::as_writable_bytes(std::span(bytes_)).subspan(loaded));
    }
    position_ += size;
    return std::string_view(bytes_).substr(position_ - size, size);
  }

  template <class T>
  T read() {
    T value;
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  template <class T = uint64_t>
  int64_t count(std::string_view what, int64_t max) {
    const uint64_t value = read<T>();
    if (value > static_cast<uint64_t>(max)) fail("{} is {}; the limit is {}", what, value, max);
    return static_cast<int64_t>(value);
  }

  std::string_view string() { return take(count("the length of a string", max_header_bytes)); }

 private:
  static constexpr int64_t read_ahead = 1 << 16;

  const InputFile& file_;
  std::string bytes_;
  int64_t position_ = 0;
};

void check_version(Cursor& cursor, const InputFile& file) {
  if (cursor.take(magic.size()) != magic) {
    const std::string_view what = mistaken_format(file);
    fail("not a GGUF file: {}", what.empty() ? "it does not start with \"GGUF\"" : what);
  }
  const auto version = cursor.read<uint32_t>();
  if (version != 0 && version % 0x10000 == 0) fail("big-endian GGUF files are not supported");
  if (version != 2 && version != 3) fail("GGUF version {} is not supported; 2 and 3 are", version);
}

int64_t read_length(Cursor& cursor) { return cursor.count("the length of the list", max_header_bytes); }

void skip_values(Cursor& cursor, ValueType type, int64_t count, int depth) {
  if (type == ValueType::string) {
    for (int64_t i = 0; i < count; ++i) cursor.string();
  } else if (type == ValueType::array) {
    if (depth == max_list_depth) fail("its lists are nested more than {} deep", max_list_depth);
    for (int64_t i = 0; i < count; ++i) {
      const auto inner = cursor.read<ValueType>();
      skip_values(cursor, inner, read_length(cursor), depth + 1);
    }
  } else {
    cursor.take(count * size_of(type));
  }
}

void read_value(Cursor& cursor, Entry& entry) {
  entry.type = cursor.read<ValueType>();
  entry.is_list = entry.type == ValueType::array;
  if (entry.is_list) entry.type = cursor.read<ValueType>();
  const int64_t count = entry.is_list ? read_length(cursor) : 1;
  const int64_t start = cursor.position();
  skip_values(cursor, entry.type, count, 1);
  entry.bytes = cursor.since(start);
}

Metadata read_metadata(Cursor& cursor, int64_t keys) {
  Metadata metadata;
  for (int64_t i = 0; i < keys; ++i) {
    const std::string key(cursor.string());
    const auto [entry, is_new] = metadata.entries.try_emplace(key, Entry{key});
    if (!is_new) entry->second.reject("the key is there twice");
    about(key.substr(0, 200), [&, &value = entry->second] { read_value(cursor, value); });
  }
  return metadata;
}

int64_t read_alignment(const Metadata& metadata) {
  const Entry* entry = metadata.find("general.alignment");
  if (entry == nullptr) return usual_alignment;
  const int64_t alignment = entry->integer(1, 1 << 30);
  // The specification asks for the first, and ggml for the second.
  if (alignment % 8 != 0 && !std::has_single_bit(static_cast<uint64_t>(alignment))) {
    entry->reject("expected a multiple of 8 or a power of two");
  }
  return alignment;
}

/// Leaves the offset relative to the start of the data.
void read_tensor(Cursor& cursor, StoredTensor& tensor) {
  // The file lists the innermost axis first.
  for (int64_t axes = cursor.count<uint32_t>("the number of axes", max_axes); axes > 0; --axes) {
    tensor.shape.insert(tensor.shape.begin(), cursor.count("an extent", any_size));
  }
  const auto type = cursor.read<uint32_t>();
  tensor.dtype_name =
      type < tensor_types.size() ? std::string(tensor_types[type]) : fmt::format("of type {}", type);
  tensor.dtype = weight_dtype(tensor.dtype_name);
  tensor.offset = cursor.count("its offset", any_size);
}

/// 0 for a type that ckernel lacks.
int64_t stored_bytes(const StoredTensor& tensor) {
  if (!tensor.dtype) return 0;
  const int64_t columns = tensor.shape.empty() ? 1 : tensor.shape.back();
  if (columns % block_elements(*tensor.dtype) != 0) {
    fail("its rows of {} are not whole {} blocks", columns, tensor.dtype_name);
  }
  return byte_size(*tensor.dtype, element_count(tensor.shape));
}

/// Makes the offsets absolute, once each tensor is known to have its own bytes within the file.
void place_tensors(ByName<StoredTensor>& tensors, int64_t header_bytes, int64_t alignment) {
  const int64_t data_start = round_up(header_bytes, alignment);
  std::vector<ByName<StoredTensor>::value_type*> order;
  for (auto& entry : tensors) order.push_back(&entry);
  std::ranges::sort(order, {}, [](const auto* entry) { return entry->second.offset; });
  int64_t end = 0;
  for (auto* entry : order) {
    about(fmt::format("tensor '{:.200}'", entry->first), [&, &tensor = entry->second] {
      const int64_t bytes = stored_bytes(tensor);
      const int64_t data_bytes = tensor.file->size() - data_start;
      if (tensor.offset % alignment != 0)
        fail("its offset {} is not a multiple of {}", tensor.offset, alignment);
      if (tensor.offset > data_bytes || bytes > data_bytes - tensor.offset) {
        fail("it runs past the end of the file; the download may be incomplete");
      }
      if (bytes > 0 && tensor.offset < end) fail("it overlaps another tensor");
      end = std::max(end, tensor.offset + bytes);
      tensor.offset += data_start;
    });
  }
}

File read_part(const fs::path& path) {
  const auto input = std::make_shared<const InputFile>(path);
  return about(path.string(), [&] {
    Cursor cursor(*input);
    check_version(cursor, *input);
    const int64_t tensors = cursor.count("the number of tensors", max_tensors);
    const int64_t keys = cursor.count("the number of keys", max_keys);
    File file{path, read_metadata(cursor, keys)};
    for (int64_t i = 0; i < tensors; ++i) {
      const std::string name(cursor.string());
      about(fmt::format("tensor '{:.200}'", name), [&] {
        const auto [entry, is_new] = file.tensors.try_emplace(name, StoredTensor{.file = input});
        if (!is_new) fail("it is there twice");
        read_tensor(cursor, entry->second);
      });
    }
    place_tensors(file.tensors, cursor.position(), read_alignment(file.metadata));
    return file;
  });
}

int64_t split_value(const File& part, std::string_view key) {
  const Entry* entry = part.metadata.find(key);
  return entry == nullptr ? 0 : about(part.path.string(), [&] { return entry->integer(0, max_tensors); });
}

// The first part has the metadata.
File read_parts(const fs::path& path, int64_t count) {
  const std::vector<std::string> names = part_names(path.filename());
  if (std::ssize(names) != count) {
    fail("{}: it is one of {} parts, so its name must end like -00001-of-{:05}.gguf", path.string(), count,
         count);
  }
  File whole{path};
  for (int64_t i = 0; i < count; ++i) {
    File part = read_part(path.parent_path() / names[i]);
    if (split_value(part, "split.no") != i || split_value(part, "split.count") != count) {
      fail("{}: its metadata does not say that it is part {} of {}", part.path.string(), i + 1, count);
    }
    if (i == 0) whole.metadata = std::move(part.metadata);
    whole.tensors.merge(part.tensors);
    if (!part.tensors.empty()) {
      fail("{}: tensor '{:.200}' is in an earlier part too", part.path.string(), part.tensors.begin()->first);
    }
  }
  if (const int64_t stated = split_value(whole, "split.tensors.count"); stated != std::ssize(whole.tensors)) {
    fail("{}: the parts hold {} tensors, but split.tensors.count is {}", path.string(), whole.tensors.size(),
         stated);
  }
  return whole;
}

}  // namespace

bool is_gguf(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return false;
  if (path.extension() == ".gguf") return true;
  if (!fs::is_regular_file(path, ignored)) return false;
  const InputFile file(path);
  return file.size() >= std::ssize(magic) && Cursor(file).take(magic.size()) == magic;
}

std::vector<std::string> part_names(const std::string& name) {
  constexpr std::string_view example = "-00001-of-00002.gguf";
  if (name.size() < example.size()) return {name};
  const std::string stem = name.substr(0, name.size() - example.size());
  const char* digits = name.data() + stem.size() + example.find("00002");
  int64_t count = 0;
  std::from_chars(digits, digits + 5, count);
  std::vector<std::string> names;
  for (int64_t part = 1; part <= std::min(count, max_parts); ++part) {
    names.push_back(fmt::format("{}-{:05}-of-{:05}.gguf", stem, part, count));
  }
  return std::ranges::find(names, name) == names.end() ? std::vector{name} : names;
}

bool ends_within_header(const fs::path& path) try {
  read_part(path);
  return false;
} catch (const HeaderCutShort&) {
  return true;
} catch (const Error&) {
  return false;
}

File File::read(const fs::path& path) {
  File file = read_part(path);
  const int64_t parts = split_value(file, "split.count");
  if (parts > 1) return read_parts(path, parts);
  return file;
}

std::shared_ptr<const StoredTensors> checkpoint_of(const File& file) {
  const Entry* version = file.metadata.find("general.quantization_version");
  for (const auto& [name, tensor] : file.tensors) {
    // Another version may lay blocks out otherwise under the same names.
    if (version != nullptr && tensor.dtype && is_quantized(*tensor.dtype)) {
      about(file.path.string(), [&] {
        if (version->number() != 2) version->reject("only version 2 is supported");
      });
    }
    if (tensor.dtype) continue;
    std::vector<std::string_view> known;
    std::ranges::copy_if(tensor_types, std::back_inserter(known),
                         [](auto type) { return weight_dtype(type).has_value(); });
    fail("{}: tensor '{:.200}' is {}, which is not supported; these types are: {}",
         tensor.file->path().string(), name, tensor.dtype_name, fmt::join(known, ", "));
  }
  return std::make_shared<const StoredTensors>(file.path, file.tensors);
}

}  // namespace ck::gguf
