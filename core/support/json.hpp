#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/error.hpp"
#include "support/file.hpp"

namespace boost::json {
class value;  // NOLINT(readability-identifier-naming): Boost's name.
}

namespace ck {

/// A value in a parsed JSON document. Asking it for the wrong type fails with the file and the
/// place, as in `config.json: rope_scaling.factor: expected a number, found "8"`.
/// Copies are cheap and keep the document, and so the views that it hands out, alive.
class Json {
 public:
  static constexpr int64_t max_file_bytes = 100'000'000;
  static constexpr int max_depth = 64;

  static Json load(const fs::path& path);
  /// `origin` stands for the text in messages.
  static Json parse(std::string_view text, std::string origin);

  bool is_null() const;
  bool is_bool() const;
  bool is_number() const;
  /// Written without a fraction or an exponent.
  bool is_integer_literal() const;
  bool is_string() const;
  bool is_array() const;
  bool is_object() const;

  bool boolean() const;
  /// Takes `1e4` and `10000.0` too.
  int64_t integer() const;
  int64_t integer(int64_t min, int64_t max) const;
  double number() const;
  std::string_view string() const;
  std::vector<Json> items() const;
  std::vector<std::pair<std::string_view, Json>> members() const;

  /// A member that is null counts as absent.
  std::optional<Json> find(std::string_view key) const;
  Json at(std::string_view key) const;
  bool boolean_or(std::string_view key, bool fallback) const;
  int64_t integer_or(std::string_view key, int64_t fallback) const;
  double number_or(std::string_view key, double fallback) const;
  std::string_view string_or(std::string_view key, std::string_view fallback) const;
  /// Fails on any other key, for formats where a misspelt one must not pass unnoticed.
  void allow_only(std::initializer_list<std::string_view> keys) const;

  /// Fails with the file, this value's place in it, and `cause`.
  [[noreturn]] void reject(std::string_view cause, Remedy remedy = Remedy::none) const;
  std::string dump() const;

 private:
  struct Document;
  Json(std::shared_ptr<const Document> document, const boost::json::value* value);
  void expect(bool satisfied, std::string_view kind) const;

  std::shared_ptr<const Document> document_;
  const boost::json::value* value_;
};

}  // namespace ck
