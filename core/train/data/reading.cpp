#include "train/data/reading.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "support/error.hpp"

namespace ck {
namespace {

constexpr size_t max_ignored_columns = 32;
/// In the order of RecordForm.
constexpr std::array form_titles{"Token ids", "Chats", "Texts", "Prompts with completions", "Chats"};

std::string one_column(const std::string& name) { return list_of_columns({&name, 1}); }

}  // namespace

void Reading::add(const DataRecord& record, int64_t line) {
  if (!record.content && incomplete_.records++ == 0) incomplete_.first_line = line;
  if (record.has_lookalikes && lookalikes_.records++ == 0) lookalikes_.first_line = line;
  Tally& tally = forms_[record.columns.form];
  ++tally.records;
  tally.names.insert(record.columns.names.begin(), record.columns.names.end());
  for (const std::string& name : record.ignored) {
    if (ignored_.size() < max_ignored_columns && std::ranges::count(ignored_, name) == 0)
      ignored_.push_back(name);
    if (record.columns.form == RecordForm::text && rival_.empty() && rivals_text(name)) rival_ = name;
  }
  has_raw_prompts_ |= record.columns.form == RecordForm::completion && record.content &&
                      record.content->at("prompt").is_string();
}

std::vector<std::string> Reading::lines() const {
  std::vector<std::string> lines;
  std::vector<std::string> ignored = ignored_;
  for (const auto& [form, tally] : forms_) {
    std::vector<std::string> fields;
    for (const auto& [field, name] : tally.names) {
      fields.push_back(fmt::format("{} from {}", name_of(field), one_column(name)));
      // Some records have null there.
      if (name != rival_) std::erase(ignored, name);
    }
    lines.push_back(fmt::format("{} ({}): {}", form_titles.at(static_cast<size_t>(form)), tally.records,
                                fmt::join(fields, ", ")));
  }
  if (!ignored.empty()) lines.push_back("Ignored: " + list_of_columns(ignored));
  return lines;
}

void Reading::check_found(const ColumnNames& given) const {
  for (const auto& entry : given) {
    const auto has_it = [&](const auto& form) { return form.second.names.contains(entry.first); };
    if (!entry.second.empty() && !forms_.empty() && std::ranges::none_of(forms_, has_it)) {
      fail("no record has the column {}: those that are not used are {}", one_column(entry.second),
           list_of_columns(ignored_));
    }
  }
}

void Reading::report(const std::string& file, const ColumnNames& given, bool has_template) const {
  for (const auto& [finding, what] :
       {std::pair{incomplete_, "left out, as their question or answer is empty"},
        {lookalikes_, "with no-break spaces or separate accents, which are used as they are"}}) {
    if (finding.records > 0)
      warn("{}: records {}: {}, the first in line {}", file, what, finding.records, finding.first_line);
  }
  if (!rival_.empty() && given.empty())
    warn(Remedy::name_columns, R"({}: "text" is learnt, and {} beside it is ignored)", file,
         one_column(rival_));
  if (has_raw_prompts_ && has_template && given.empty()) {
    notify(fmt::format("{}: as in TRL, prompts and completions are joined without the chat template", file),
           Remedy::make_chats);
  }
}

}  // namespace ck
