#include "train/data/columns.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include <fmt/format.h>

#include "support/error.hpp"
#include "support/utf8.hpp"
#include "train/data/json_edit.hpp"

namespace ck {
namespace {

/// In the order of Field. The first of a row is the field's own name.
constexpr auto usual_names = std::to_array<std::array<std::string_view, 8>>({
    {"input_ids"},
    {"labels"},
    {"messages", "conversations", "conversation"},
    {"text"},
    {"prompt"},
    {"completion"},
    {"user", "instruction", "question", "prompt", "query", "problem", "human"},
    {"input", "context"},
    {"assistant", "output", "answer", "response", "completion", "reply", "solution", "target"},
    {"reasoning", "reasoning_content", "thinking"},
    {"system", "system_prompt", "system_message"},
    {"history"},
    {"tools"},
});

struct FormFields {
  RecordForm form;
  std::vector<Field> required;
  std::vector<Field> optional;
};

/// Of several that the columns would fit, the first counts.
const std::vector<FormFields>& record_forms() {
  using enum Field;
  static const std::vector<FormFields> forms{
      {RecordForm::ids, {input_ids}, {labels}},
      {RecordForm::chat, {messages}, {system, tools}},
      {RecordForm::text, {text}, {}},
      {RecordForm::completion, {prompt, completion}, {tools}},
      {RecordForm::exchange, {user, assistant}, {input, reasoning, system, history, tools}}};
  return forms;
}

bool is_usual_name(Field field, std::string_view plain) {
  return !plain.empty() && std::ranges::count(usual_names.at(static_cast<size_t>(field)), plain) > 0;
}

std::optional<Field> field_called(std::string_view name) {
  const std::string plain = plain_column_name(name);
  for (size_t i = 0; i < usual_names.size(); ++i) {
    if (is_usual_name(static_cast<Field>(i), plain)) return static_cast<Field>(i);
  }
  return std::nullopt;
}

bool has_room_for(const FormFields& form, const ColumnNames& given) {
  return std::ranges::all_of(given, [&](const auto& entry) {
    const auto& [field, name] = entry;
    if (std::ranges::count(form.required, field) > 0) return !name.empty();
    // TRL knows no input, so it is joined to a prompt only on request.
    return name.empty() || std::ranges::count(form.optional, field) > 0 ||
           (field == Field::input && given.contains(Field::prompt));
  });
}

class ColumnChooser {
 public:
  ColumnChooser(std::span<const std::string> columns, const ColumnNames& given)
      : columns_(columns), given_(given) {}

  Columns choose() {
    for (const auto& [field, name] : given_) {
      if (!name.empty()) take_given(field, name);
    }
    for (const FormFields& form : record_forms()) {
      if (!has_room_for(form, given_)) continue;
      if (form.form == RecordForm::exchange && !has(Field::user)) take(Field::user, unused(Field::input));
      if (!std::ranges::all_of(form.required, [&](Field field) { return has(field); })) continue;
      for (const std::vector<Field>* fields : {&form.required, &form.optional}) {
        for (const Field field : *fields) take(field, unused(field));
      }
      chosen_.form = form.form;
      if (form.form == RecordForm::text && !given_.contains(Field::text) &&
          std::ranges::any_of(columns_, rivals_text))
        break;
      return chosen_;
    }
    refuse("it is not clear what to learn");
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    fail(Remedy::name_columns, "{}: the columns are {}", cause, list_of_columns(columns_));
  }

  std::vector<std::string> columns_where(const auto& fits) const {
    std::vector<std::string> found;
    std::ranges::copy_if(columns_, std::back_inserter(found), fits);
    return found;
  }

  std::vector<std::string> unused(Field field) const {
    if (given_.contains(field)) return {};
    return columns_where([&](const std::string& column) {
      return is_usual_name(field, plain_column_name(column)) && !chosen_.uses(column);
    });
  }

  bool has(Field field) const { return chosen_.names.contains(field) || !unused(field).empty(); }

  void take(Field field, const std::vector<std::string>& candidates) {
    if (candidates.empty() || chosen_.names.contains(field)) return;
    if (candidates.size() > 1)
      refuse(fmt::format("each of {} could be the field {}", list_of_columns(candidates), name_of(field)));
    chosen_.names[field] = candidates.front();
  }

  void take_given(Field field, const std::string& name) {
    std::vector<std::string> found = columns_where([&](const std::string& column) { return column == name; });
    if (found.empty()) {
      found = columns_where(
          [&](const std::string& column) { return plain_column_name(column) == plain_column_name(name); });
    }
    if (found.empty() && is_required(field))
      fail("there is no column {}: the columns are {}", json_string(name).dump(), list_of_columns(columns_));
    take(field, found);
  }

  std::span<const std::string> columns_;
  const ColumnNames& given_;
  Columns chosen_{};
};

}  // namespace

bool Columns::uses(std::string_view column) const {
  return std::ranges::any_of(names, [&](const auto& entry) { return entry.second == column; });
}

std::string_view name_of(Field field) { return usual_names.at(static_cast<size_t>(field)).front(); }

bool is_required(Field field) {
  return std::ranges::any_of(
      record_forms(), [&](const FormFields& form) { return std::ranges::count(form.required, field) > 0; });
}

ColumnNames parse_column_names(std::string_view list) {
  if (utf8::valid_size(list) < list.size()) fail("it is not UTF-8 text");
  ColumnNames names;
  std::string* last = nullptr;
  for (size_t start = 0; start <= list.size();) {
    const std::string_view item = list.substr(start, list.find(',', start) - start);
    start += item.size() + 1;
    const size_t equals = item.find('=');
    if (equals == std::string_view::npos && last != nullptr) {  // The comma is part of a name.
      last->append(",").append(item);
      continue;
    }
    const std::optional<Field> field = field_called(item.substr(0, equals));
    if (!field || equals == std::string_view::npos) {
      std::vector<std::string_view> fields;
      fields.reserve(usual_names.size());
      for (const auto& row : usual_names) fields.push_back(row.front());
      fail("expected FIELD=COLUMN, found '{}'. The fields are {}", item, fmt::join(fields, ", "));
    }
    if (names.contains(*field)) fail("the field {} is given twice", name_of(*field));
    last = &(names[*field] = item.substr(equals + 1));
  }
  if (std::ranges::none_of(record_forms(), [&](const FormFields& form) { return has_room_for(form, names); }))
    fail("no form of record has these fields together");
  return names;
}

std::string plain_column_name(std::string_view name) {
  std::string plain;
  bool after_space = false;
  while (!name.empty()) {
    const utf8::Character next = utf8::front(name);
    const bool is_space = next.valid() && utf8::contains(utf8::white_space, next.code);
    if (!is_space && after_space && !plain.empty()) plain += '_';
    if (!is_space) plain += name.substr(0, next.size);
    after_space = is_space;
    name.remove_prefix(next.size);
  }
  for (char& letter : plain) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return plain;
}

bool is_known_column(std::string_view name, const ColumnNames& given) {
  const std::string plain = plain_column_name(name);
  const auto is_it = [&](const auto& entry) { return plain_column_name(entry.second) == plain; };
  return !plain.empty() && (field_called(plain) || std::ranges::any_of(given, is_it));
}

bool rivals_text(std::string_view name) {
  constexpr auto others = std::to_array<std::string_view>({"label", "sentiment", "summary", "translation"});
  const std::string plain = plain_column_name(name);
  return is_usual_name(Field::assistant, plain) || is_usual_name(Field::messages, plain) ||
         std::ranges::count(others, plain) > 0;
}

Columns choose_columns(std::span<const std::string> columns, const ColumnNames& given) {
  return ColumnChooser(columns, given).choose();
}

std::string list_of_columns(std::span<const std::string> columns) {
  constexpr size_t most = 30;
  std::vector<std::string> names;
  for (const std::string& column : columns.first(std::min(columns.size(), most))) {
    const std::string start = fmt::format("{:.40}", column);
    names.push_back(json_string(start.size() < column.size() ? start + "..." : start).dump());
  }
  if (columns.size() > most) names.emplace_back("...");
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace ck
