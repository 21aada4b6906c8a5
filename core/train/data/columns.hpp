// What the columns of a table, or the keys of a record, stand for.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

namespace ck {

enum class Field {
  input_ids,
  labels,
  messages,
  text,
  prompt,
  completion,
  user,
  input,
  assistant,
  reasoning,
  system,
  history,
  tools
};

/// An exchange is a chat whose last two messages are columns of their own.
enum class RecordForm { ids, chat, text, completion, exchange };

/// The column of each field. In a user's choice, an empty name says that the field has none.
using ColumnNames = std::map<Field, std::string>;

struct Columns {
  RecordForm form;
  ColumnNames names;
  /// Whether the record has the encoder's own keys. Its others are then taken as they are spelt.
  bool is_exact = false;

  bool uses(std::string_view column) const;
};

std::string_view name_of(Field field);
/// Whether the field is one that makes the form, and that each record needs.
bool is_required(Field field);

/// From a list such as "user=Question,assistant=Reply".
ColumnNames parse_column_names(std::string_view list);

/// In lower case, without the white space around it, and with an underscore for a space within.
std::string plain_column_name(std::string_view name);
/// Whether the name is one of those `given`, or one that a field usually has.
bool is_known_column(std::string_view name, const ColumnNames& given);
/// Whether the name is of something that would be learnt, were there no "text" beside it.
bool rivals_text(std::string_view name);

/// The fields that are not `given` are found by their usual names. Fails with a list of the columns unless
/// there is just one way to read them.
Columns choose_columns(std::span<const std::string> columns, const ColumnNames& given);

/// The names in quotes, between commas. A long list is cut short.
std::string list_of_columns(std::span<const std::string> columns);

}  // namespace ck
