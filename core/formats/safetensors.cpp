// A safetensors file is a 64-bit header length, a JSON header, and the tensors' bytes without gaps.
#include "formats/safetensors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "support/arithmetic.hpp"
#include "support/json.hpp"
#include "support/text_file.hpp"

namespace ck {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr int64_t length_bytes = sizeof(uint64_t);
constexpr int64_t max_header_bytes = 100'000'000;
constexpr size_t max_tensors = 300'000;
constexpr int64_t max_int64 = std::numeric_limits<int64_t>::max();
constexpr std::string_view metadata_key = "__metadata__";

struct ElementType {
  std::string_view name;
  int64_t bytes;
  std::optional<DType> dtype;
};

// The types whose data is ever read. Any other only has to keep within its offsets.
constexpr std::array<ElementType, 8> element_types{{{"F32", 4, DType::fp32},
                                                    {"BF16", 2, DType::bf16},
                                                    {"F16", 2, DType::fp16},
                                                    {"I32", 4, DType::int32},
                                                    {"I64", 8, std::nullopt},
                                                    {"U8", 1, std::nullopt},
                                                    {"F8_E4M3", 1, std::nullopt},
                                                    {"F8_E8M0", 1, std::nullopt}}};

[[noreturn]] void fail_cut_off(const InputFile& file, uint64_t needed) {
  fail("{}: the file is cut off, perhaps by an unfinished download: it has {} bytes and needs {}",
       file.path().string(), file.size(), needed);
}

std::string read_header(const InputFile& file) {
  if (file.size() < length_bytes) fail_cut_off(file, length_bytes);
  std::array<char, length_bytes> start{};
  file.read(0, std::as_writable_bytes(std::span(start)));
  const auto length = std::bit_cast<uint64_t>(start);
  if (length > max_header_bytes) {
    if (const std::string_view what = mistaken_format(file); !what.empty()) {
      fail("{}: not a safetensors file: {}", file.path().string(), what);
    }
    fail("{}: not a safetensors file, or its header is over the limit of {}", file.path().string(),
         format_bytes(max_header_bytes));
  }
  if (std::cmp_greater(length_bytes + length, file.size())) fail_cut_off(file, length_bytes + length);
  std::string header(length, '\0');
  file.read(length_bytes, std::as_writable_bytes(std::span(header)));
  return header;
}

std::vector<std::pair<std::string_view, Json>> tensors_in(const Json& object) {
  auto members = object.members();
  std::erase_if(members, [](const auto& member) { return member.first == metadata_key; });
  if (members.size() > max_tensors)
    object.reject(fmt::format("{} tensors are over the limit of {}", members.size(), max_tensors));
  return members;
}

/// Where a tensor lies, counted from the end of the header.
struct Extent {
  int64_t begin;
  int64_t end;
  std::string_view tensor;
};

Extent read_extent(std::string_view name, const Json& entry) {
  const std::vector<Json> offsets = entry.at("data_offsets").items();
  if (offsets.size() != 2) entry.reject("data_offsets must hold two numbers");
  const int64_t begin = offsets[0].integer(0, max_int64);
  return {begin, offsets[1].integer(begin, max_int64), name};
}

StoredTensor read_entry(const Json& entry, int64_t bytes) {
  StoredTensor tensor{.dtype_name = std::string(entry.at("dtype").string())};
  for (const Json& extent : entry.at("shape").items()) tensor.shape.push_back(extent.integer(0, max_int64));
  const auto* type = std::ranges::find(element_types, tensor.dtype_name, &ElementType::name);
  if (type == element_types.end()) return tensor;
  tensor.dtype = type->dtype;
  int64_t needed = type->bytes;
  for (const int64_t extent : tensor.shape) {
    if (__builtin_mul_overflow(needed, extent, &needed)) entry.reject("the shape is too large");
  }
  if (needed != bytes) {
    entry.reject(fmt::format("{} of shape {} takes {} bytes, but its offsets span {}", tensor.dtype_name,
                             describe(tensor.shape), needed, bytes));
  }
  return tensor;
}

void check_layout(std::vector<Extent> extents, const InputFile& file, int64_t data_start) {
  std::ranges::sort(extents, {}, [](const Extent& extent) { return std::pair(extent.begin, extent.end); });
  int64_t end = 0;
  for (const Extent& extent : extents) {
    if (extent.begin != end) {
      fail("{}: tensor '{}' {}", file.path().string(), extent.tensor,
           extent.begin < end ? "overlaps another" : "follows a gap");
    }
    end = extent.end;
  }
  const int64_t spare = file.size() - data_start - end;
  if (spare < 0) fail_cut_off(file, static_cast<uint64_t>(data_start) + end);
  if (spare > 0) fail("{}: {} bytes follow the last tensor", file.path().string(), spare);
}

std::set<std::string> shards_in(const Json& weight_map) {
  std::set<std::string> names;
  for (const auto& [tensor, shard] : tensors_in(weight_map)) {
    const std::string_view name = shard.string();
    if (name.empty() || name == "." || name == ".." || name.find('/') != std::string_view::npos ||
        name.find('\0') != std::string_view::npos) {
      shard.reject(fmt::format("{} is not a file in the index's own folder", shard.dump()));
    }
    names.emplace(name);
  }
  return names;
}

Tensor read_as_int32(const StoredTensor& stored) {
  std::vector<int64_t> wide(element_count(stored.shape));
  stored.file->read(stored.offset, std::as_writable_bytes(std::span(wide)));
  Tensor tensor{DType::int32, stored.shape, std::vector<std::byte>(wide.size() * sizeof(int32_t))};
  for (size_t i = 0; i < wide.size(); ++i) {
    if (!std::in_range<int32_t>(wide[i])) fail("element {} is {}, which does not fit int32", i, wide[i]);
    const auto value = static_cast<int32_t>(wide[i]);
    std::memcpy(&tensor.bytes[i * sizeof value], &value, sizeof value);
  }
  return tensor;
}

Tensor read_tensor(const StoredTensor& stored) {
  if (stored.dtype_name == "I64") return read_as_int32(stored);
  if (!stored.dtype) fail("{} is not supported; use F32, BF16, F16, I32 or I64", stored.dtype_name);
  Tensor tensor{*stored.dtype, stored.shape};
  tensor.bytes.resize(byte_size(tensor.dtype, element_count(tensor.shape)));
  stored.file->read(stored.offset, tensor.bytes);
  return tensor;
}

using NamedStream = ByName<StreamedTensor>::value_type;

// With the widest types first and a padded header, readers that map the file find every tensor aligned.
std::vector<const NamedStream*> file_order(const ByName<StreamedTensor>& tensors) {
  std::vector<const NamedStream*> order;
  for (const NamedStream& entry : tensors) order.push_back(&entry);
  std::ranges::sort(order, {}, [](const NamedStream* entry) {
    return std::pair(-byte_size(entry->second.dtype, 1), std::string_view(entry->first));
  });
  return order;
}

std::string make_header(const std::vector<const NamedStream*>& order, const ByName<std::string>& metadata) {
  boost::json::object entries;
  if (!metadata.empty()) entries[metadata_key].emplace_object();
  for (const auto& [key, value] : metadata) entries[metadata_key].as_object()[key] = value;
  int64_t end = 0;
  for (const NamedStream* entry : order) {
    const auto& [name, tensor] = *entry;
    const int64_t begin = std::exchange(end, end + byte_size(tensor.dtype, element_count(tensor.shape)));
    entries[name] = {{"dtype", std::ranges::find(element_types, tensor.dtype, &ElementType::dtype)->name},
                     {"shape", boost::json::array(tensor.shape.begin(), tensor.shape.end())},
                     {"data_offsets", {begin, end}}};
  }
  std::string header = boost::json::serialize(entries);
  header.resize(round_up(std::ssize(header), length_bytes), ' ');
  return header;
}

}  // namespace

ByName<StoredTensor> list_safetensors(const fs::path& path) {
  const auto file = std::make_shared<const InputFile>(path);
  const std::string text = read_header(*file);
  const Json header = Json::parse(text, path.string());
  ByName<StoredTensor> tensors;
  std::vector<Extent> extents;
  for (const auto& [name, entry] : tensors_in(header)) {
    const Extent& extent = extents.emplace_back(read_extent(name, entry));
    tensors.emplace(name, read_entry(entry, extent.end - extent.begin));
  }
  const int64_t data_start = length_bytes + std::ssize(text);
  check_layout(extents, *file, data_start);
  for (const Extent& extent : extents) {
    StoredTensor& tensor = tensors.find(extent.tensor)->second;
    tensor.file = file;
    tensor.offset = data_start + extent.begin;
  }
  return tensors;
}

std::set<std::string> shard_names(const fs::path& index) {
  return shards_in(Json::load(index).at("weight_map"));
}

ByName<StoredTensor> list_shards(const fs::path& index) {
  const Json weight_map = Json::load(index).at("weight_map");
  ByName<StoredTensor> tensors;
  for (const std::string& name : shards_in(weight_map)) {
    ByName<StoredTensor> shard = list_safetensors(index.parent_path() / name);
    tensors.merge(shard);
    if (!shard.empty()) fail("{}: tensor '{}' is in two shards", index.string(), shard.begin()->first);
  }
  for (const auto& [tensor, shard] : tensors_in(weight_map)) {
    if (!tensors.contains(tensor)) shard.reject(fmt::format("{} does not hold this tensor", shard.string()));
  }
  return tensors;
}

ByName<Tensor> read_tensors(const fs::path& path) {
  ByName<Tensor> tensors;
  for (const auto& entry : list_safetensors(path)) {
    tensors[entry.first] = about(fmt::format("{}: tensor '{}'", path.string(), entry.first),
                                 [&] { return read_tensor(entry.second); });
  }
  return tensors;
}

void write_tensors(const fs::path& path, const ByName<Tensor>& tensors) {
  ByName<StreamedTensor> streams;
  for (const auto& entry : tensors) {
    const Tensor& tensor = entry.second;
    streams[entry.first] = {tensor.dtype, tensor.shape, [&](const ByteSink& sink) { sink(tensor.bytes); }};
  }
  stream_tensors(path, streams);
}

void stream_tensors(const fs::path& path, const ByName<StreamedTensor>& tensors,
                    const ByName<std::string>& metadata) {
  if (tensors.contains(metadata_key)) fail("{}: a tensor cannot be named {}", path.string(), metadata_key);
  const std::vector<const NamedStream*> order = file_order(tensors);
  const std::string header = make_header(order, metadata);

  OutputFile file(path);
  file.write(std::bit_cast<std::array<std::byte, length_bytes>>(uint64_t{header.size()}));
  file.write(header);
  for (const NamedStream* entry : order) {
    const auto& [name, tensor] = *entry;
    int64_t written = 0;
    tensor.produce([&](std::span<const std::byte> bytes) {
      file.write(bytes);
      written += std::ssize(bytes);
    });
    if (written != byte_size(tensor.dtype, element_count(tensor.shape))) {
      fail("{}: tensor '{}' has {} bytes for shape {}", path.string(), name, written, describe(tensor.shape));
    }
  }
  file.commit();
}

ByName<int64_t> stream_offsets(const ByName<StreamedTensor>& tensors) {
  const std::vector<const NamedStream*> order = file_order(tensors);
  int64_t end = length_bytes + std::ssize(make_header(order, {}));
  ByName<int64_t> offsets;
  for (const NamedStream* entry : order) {
    const auto& [name, tensor] = *entry;
    offsets[name] = std::exchange(end, end + byte_size(tensor.dtype, element_count(tensor.shape)));
  }
  return offsets;
}

}  // namespace ck
