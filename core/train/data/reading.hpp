#pragma once

#include <map>

#include "train/data/data_record.hpp"

namespace ck {

/// How the records of a file were understood, so that a user can tell a wrong guess.
class Reading {
 public:
  void add(const DataRecord& record, int64_t line);
  /// One for each form of record, and one for the columns that are ignored.
  std::vector<std::string> lines() const;
  /// Whether columns were taken for questions and answers, which names alone may get wrong.
  bool has_guesses() const {
    return forms_.contains(RecordForm::exchange) || forms_.contains(RecordForm::completion);
  }
  /// Fails if no record had a column that is `given`.
  void check_found(const ColumnNames& given) const;
  /// Tells of what may not have been meant.
  void report(const std::string& file, const ColumnNames& given, bool has_template) const;

 private:
  struct Tally {
    int64_t records = 0;
    ColumnNames names;
  };

  struct Finding {
    int64_t records = 0;
    int64_t first_line = 0;
  };

  std::map<RecordForm, Tally> forms_;
  std::vector<std::string> ignored_;
  /// A column that was ignored in favour of "text".
  std::string rival_;
  Finding incomplete_;
  Finding lookalikes_;
  bool has_raw_prompts_ = false;
};

}  // namespace ck
