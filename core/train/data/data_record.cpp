#include "train/data/data_record.hpp"

#include <algorithm>
#include <array>
#include <locale>

#include <boost/json/value.hpp>

#include "support/error.hpp"
#include "support/json_parser.hpp"
#include "support/utf8.hpp"
#include "train/data/data_reader.hpp"
#include "train/data/json_edit.hpp"

namespace ck {
namespace {

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

bool is_chat_setting(std::string_view name) {
  return is_among(name, {"documents", "chat_template_kwargs", "enable_thinking", "reasoning_effort"});
}

std::optional<Columns> exact_columns(const Json& record) {
  for (const auto& [form, field] : {std::pair{RecordForm::ids, Field::input_ids},
                                    {RecordForm::chat, Field::messages},
                                    {RecordForm::text, Field::text}}) {
    if (!record.find(name_of(field))) continue;
    Columns columns{form, {{field, std::string(name_of(field))}}, true};
    const auto add = [&](Field other, std::string_view key) {
      if (record.find(key)) columns.names.emplace(other, key);
    };
    if (form == RecordForm::ids) add(Field::labels, "labels");
    if (form != RecordForm::chat) return columns;
    add(Field::tools, "tools");
    for (const std::string_view key : {"system", "system_message", "system_prompt"}) add(Field::system, key);
    return columns;
  }
  return std::nullopt;
}

/// A spreadsheet that is saved as JSON has numbers where its cells look like them.
std::string text_in(const Json& value) {
  if (value.is_bool() || value.is_integer_literal()) return value.dump();
  return value.is_number() ? fmt::format("{}", value.number()) : std::string(value.string());
}

bool holds_lookalikes(std::string_view text) {
  for (size_t at = 1; at < text.size(); ++at) {
    if (static_cast<unsigned char>(text[at]) < 0xC0) continue;
    const char32_t code = utf8::front(text.substr(at)).code;
    const bool follows_letter = std::isalpha(text[at - 1], std::locale::classic());
    if (code == 0xA0 || (code >= 0x300 && code <= 0x30C && follows_letter) || code == 0x327) return true;
  }
  return false;
}

class RecordReader {
 public:
  RecordReader(const Json& record, const Columns& columns) : record_(record), columns_(columns) {}

  /// Whether a column that is no field goes to the encoder, to be heeded or refused.
  bool passes(std::string_view name) const {
    if (columns_.form == RecordForm::text) return false;
    if (columns_.form == RecordForm::ids)
      return is_among(name, {"attention_mask", "completion_mask", "assistant_masks"});
    if (columns_.form != RecordForm::chat) return is_chat_setting(name);
    return !is_among(name, {"input_ids", "messages", "tools"}) &&
           (!is_among(name, {"system", "system_message", "system_prompt"}) ||
            columns_.names.contains(Field::system));
  }

  std::optional<Json> read() const {
    boost::json::object content;
    for (const auto& [key, value] : record_.members()) {
      const std::string name = plain_column_name(key);
      if (!value.is_null() && !columns_.uses(key) && passes(name)) content[name] = parse_json(value.dump());
    }
    for (const auto& [field, name] : columns_.names) {
      const std::optional<Json> value = find(field);
      if (!value && is_required(field) && field != Field::user) return std::nullopt;
      if (!value || !is_copied(field)) continue;
      const bool is_text = field == Field::prompt || field == Field::completion;
      content[name_of(field)] =
          is_text && !value->is_array() ? boost::json::string(text_in(*value)) : parse_json(value->dump());
    }
    if (columns_.form == RecordForm::completion && !text(Field::input).empty())
      content["prompt"] = with_input(Field::prompt);
    if (columns_.form == RecordForm::exchange) {
      if (is_blank_text(with_input(Field::user)) || is_blank_text(text(Field::assistant)))
        return std::nullopt;
      content["messages"] = messages();
    }
    return as_record(content);
  }

 private:
  static bool is_copied(Field field) {
    using enum Field;
    return std::ranges::count(std::array{user, input, assistant, reasoning, history}, field) == 0;
  }

  std::optional<Json> find(Field field) const {
    const auto name = columns_.names.find(field);
    return name == columns_.names.end() ? std::nullopt : record_.find(name->second);
  }

  std::string text(Field field) const {
    const std::optional<Json> value = find(field);
    return value ? text_in(*value) : "";
  }

  std::string with_input(Field field) const {
    const std::string first = text(field);
    const std::string second = text(Field::input);
    return fmt::format("{}{}{}", first, first.empty() || second.empty() ? "" : "\n", second);
  }

  boost::json::array messages() const {
    boost::json::array list;
    const auto add = [&](const char* role, const std::string& content) {
      list.emplace_back(boost::json::object{{"role", role}, {"content", content}});
    };
    const auto name = columns_.names.find(Field::history);
    const auto history = name == columns_.names.end() ? std::nullopt : find_structure(record_, name->second);
    for (const Json& turn : history ? history->items() : std::vector<Json>()) {
      if (turn.is_object()) {
        list.push_back(parse_json(turn.dump()));
        continue;
      }
      if (!turn.is_array() || turn.items().size() != 2) turn.reject("expected a question and its answer");
      add("user", text_in(turn.items()[0]));
      add("assistant", text_in(turn.items()[1]));
    }
    add("user", with_input(Field::user));
    add("assistant", text(Field::assistant));
    if (const std::string thought = text(Field::reasoning); !thought.empty())
      list.back().as_object()["reasoning_content"] = thought;
    return list;
  }

  const Json& record_;
  const Columns& columns_;
};

}  // namespace

Columns columns_of(const Json& record, const ColumnNames& given) {
  if (!record.is_object()) fail(R"(expected an object with keys such as "messages" or "text")");
  if (std::optional<Columns> exact = given.empty() ? exact_columns(record) : std::nullopt)
    return *std::move(exact);
  std::vector<std::string> all;
  std::vector<std::string> filled;
  for (const auto& [key, value] : record.members()) {
    all.emplace_back(key);
    if (!value.is_null()) filled.emplace_back(key);
  }
  // Null stands for a column of another form, in data sets that were joined, or else for an empty cell.
  try {
    return choose_columns(filled, given);
  } catch (const Error&) {
    return choose_columns(all, given);
  }
}

DataRecord read_data_record(const Json& record, Columns columns) {
  DataRecord result{std::move(columns)};
  const RecordReader reader(record, result.columns);
  const bool is_chat = result.columns.form == RecordForm::chat;
  for (const auto& [key, value] : record.members()) {
    const std::string name = result.columns.is_exact ? std::string(key) : plain_column_name(key);
    if (!result.columns.uses(key) && !(is_chat ? is_chat_setting(name) : reader.passes(name)))
      result.ignored.emplace_back(key);
  }
  result.content = result.columns.is_exact ? record : reader.read();
  result.has_lookalikes = result.content && holds_lookalikes(result.content->dump());
  return result;
}

}  // namespace ck
