// The keys and values at the start of a GGUF file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"

namespace ck::gguf {

/// Numbered as in the file.
enum class ValueType : uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };

/// 0 for strings and arrays, whose size varies.
int64_t size_of(ValueType type);

/// A value or a list of them, kept as the file's bytes: a vocabulary is large, and not always needed.
/// Asking for the wrong type fails with the key.
struct Entry {
  std::string key;
  /// Of the elements, for a list.
  ValueType type = ValueType::u8;
  bool is_list = false;
  std::string bytes;

  bool boolean() const;
  /// Takes any width, and a list whose elements are all the same, as some files have one for each layer.
  int64_t integer(int64_t min, int64_t max) const;
  /// Finite. An fp32 becomes the shortest decimal that it stands for.
  double number() const;
  std::string_view string() const;
  std::vector<double> numbers() const;
  std::vector<std::string_view> strings() const;
  /// Whether it is zero, false or empty, which is how files turn a feature off.
  bool is_off() const;

  [[noreturn]] void reject(std::string_view cause) const;
};

struct Metadata {
  ByName<Entry> entries;

  /// Null if there is none.
  const Entry* find(std::string_view key) const;
  const Entry& at(std::string_view key) const;
  bool boolean_or(std::string_view key, bool fallback) const;
  std::string_view string_or(std::string_view key, std::string_view fallback) const;

  /// Each replaces what the key had. llama.cpp wants most keys in one type alone.
  void set_boolean(std::string_view key, bool value);
  /// Fails unless it fits.
  void set_u32(std::string_view key, int64_t value);
  void set_i32(std::string_view key, int64_t value);
  void set_f32(std::string_view key, double value);
  void set_string(std::string_view key, std::string_view value);
  void set_strings(std::string_view key, const std::vector<std::string>& values);
  void set_list(std::string_view key, const std::vector<bool>& values);
  void set_list(std::string_view key, const std::vector<uint8_t>& values);
  void set_list(std::string_view key, const std::vector<int32_t>& values);
  void set_list(std::string_view key, const std::vector<uint64_t>& values);
  void set_list(std::string_view key, const std::vector<float>& values);
};

}  // namespace ck::gguf
