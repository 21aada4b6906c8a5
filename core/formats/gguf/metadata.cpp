#include "formats/gguf/metadata.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "support/decimal.hpp"
#include "support/error.hpp"

namespace ck::gguf {
namespace {

template <class Stored>
double load(const char* bytes) {
  Stored value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<double>(value);
}

struct Encoding {
  int64_t bytes;
  /// Null for what is not a number. A double holds every integer that passes a range check exactly.
  double (*load)(const char*);
};

template <class Stored>
constexpr Encoding numeric{sizeof(Stored), load<Stored>};

// Indexed by ValueType.
constexpr std::array<Encoding, 13> encodings{
    numeric<uint8_t>,  numeric<int8_t>,  numeric<uint16_t>,    numeric<int16_t>, numeric<uint32_t>,
    numeric<int32_t>,  numeric<float>,   Encoding{1, nullptr}, Encoding{},       Encoding{},
    numeric<uint64_t>, numeric<int64_t>, numeric<double>};

const Encoding& encoding_of(ValueType type) {
  const auto index = static_cast<size_t>(type);
  if (index >= encodings.size()) fail("there is no value type {}", index);
  return encodings[index];
}

template <class Stored>
std::string bytes_of(const std::vector<Stored>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Stored)};
}

std::string with_length(std::string_view text) { return bytes_of<uint64_t>({text.size()}).append(text); }

template <class Stored>
std::string bytes_of_integer(std::string_view key, int64_t value) {
  if (!std::in_range<Stored>(value)) fail("{}: {} does not fit in 32 bits", key, value);
  return bytes_of<Stored>({static_cast<Stored>(value)});
}

void put(Metadata& metadata, std::string_view key, ValueType type, bool is_list, std::string bytes) {
  metadata.entries.insert_or_assign(std::string(key),
                                    Entry{std::string(key), type, is_list, std::move(bytes)});
}

}  // namespace

int64_t size_of(ValueType type) { return encoding_of(type).bytes; }

bool Entry::boolean() const {
  if (is_list || type != ValueType::boolean || (bytes[0] & ~1) != 0) reject("expected true or false");
  return !is_off();
}

int64_t Entry::integer(int64_t min, int64_t max) const {
  const double value = number();
  if (value != std::floor(value) || value < static_cast<double>(min) || value > static_cast<double>(max)) {
    reject(fmt::format("expected a whole number from {} to {}, found {}", min, max, value));
  }
  return static_cast<int64_t>(value);
}

double Entry::number() const {
  const std::vector<double> values = numbers();
  if (values.empty() || !std::isfinite(values[0])) reject("expected a finite number");
  if (std::ranges::count(values, values[0]) != std::ssize(values)) {
    reject("values that differ by layer are not supported");
  }
  return type == ValueType::f32 ? as_written(static_cast<float>(values[0])) : values[0];
}

std::string_view Entry::string() const {
  if (is_list || type != ValueType::string) reject("expected a string");
  return std::string_view(bytes).substr(sizeof(uint64_t));
}

std::vector<double> Entry::numbers() const {
  const Encoding& encoding = encoding_of(type);
  if (encoding.load == nullptr) reject("expected a number");
  std::vector<double> values;
  values.reserve(bytes.size() / encoding.bytes);
  for (size_t at = 0; at < bytes.size(); at += encoding.bytes) values.push_back(encoding.load(&bytes[at]));
  return values;
}

std::vector<std::string_view> Entry::strings() const {
  if (!is_list || type != ValueType::string) reject("expected a list of strings");
  std::vector<std::string_view> values;
  for (std::string_view rest = bytes; !rest.empty();) {
    const auto length = static_cast<size_t>(load<uint64_t>(&rest.front()));
    values.push_back(rest.substr(sizeof(uint64_t), length));
    rest.remove_prefix(sizeof(uint64_t) + length);
  }
  return values;
}

bool Entry::is_off() const { return bytes.find_first_not_of('\0') == std::string::npos; }

void Entry::reject(std::string_view cause) const { fail("{:.200}: {}", key, cause); }

const Entry* Metadata::find(std::string_view key) const {
  const auto found = entries.find(key);
  return found == entries.end() ? nullptr : &found->second;
}

const Entry& Metadata::at(std::string_view key) const {
  const Entry* entry = find(key);
  if (entry == nullptr) fail("{} is missing", key);
  return *entry;
}

bool Metadata::boolean_or(std::string_view key, bool fallback) const {
  const Entry* entry = find(key);
  return entry == nullptr ? fallback : entry->boolean();
}

std::string_view Metadata::string_or(std::string_view key, std::string_view fallback) const {
  const Entry* entry = find(key);
  return entry == nullptr ? fallback : entry->string();
}

void Metadata::set_boolean(std::string_view key, bool value) {
  put(*this, key, ValueType::boolean, false, {value ? '\1' : '\0'});
}

void Metadata::set_u32(std::string_view key, int64_t value) {
  put(*this, key, ValueType::u32, false, bytes_of_integer<uint32_t>(key, value));
}

void Metadata::set_i32(std::string_view key, int64_t value) {
  put(*this, key, ValueType::i32, false, bytes_of_integer<int32_t>(key, value));
}

void Metadata::set_f32(std::string_view key, double value) {
  put(*this, key, ValueType::f32, false, bytes_of<float>({static_cast<float>(value)}));
}

void Metadata::set_string(std::string_view key, std::string_view value) {
  put(*this, key, ValueType::string, false, with_length(value));
}

void Metadata::set_strings(std::string_view key, const std::vector<std::string>& values) {
  std::string bytes;
  for (const std::string& value : values) bytes += with_length(value);
  put(*this, key, ValueType::string, true, std::move(bytes));
}

void Metadata::set_list(std::string_view key, const std::vector<bool>& values) {
  put(*this, key, ValueType::boolean, true, {values.begin(), values.end()});
}

void Metadata::set_list(std::string_view key, const std::vector<uint8_t>& values) {
  put(*this, key, ValueType::u8, true, bytes_of(values));
}

void Metadata::set_list(std::string_view key, const std::vector<int32_t>& values) {
  put(*this, key, ValueType::i32, true, bytes_of(values));
}

void Metadata::set_list(std::string_view key, const std::vector<uint64_t>& values) {
  put(*this, key, ValueType::u64, true, bytes_of(values));
}

void Metadata::set_list(std::string_view key, const std::vector<float>& values) {
  put(*this, key, ValueType::f32, true, bytes_of(values));
}

}  // namespace ck::gguf
