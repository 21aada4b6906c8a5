#pragma once

#include <map>
#include <set>
#include <vector>

#include "support/arithmetic.hpp"
#include "train/data/data_format.hpp"
#include "train/data/encoder.hpp"
#include "train/data/reading.hpp"
#include "train/digest.hpp"

namespace ck {

/// The examples of a file of records or of plain text, which are read when they are asked for.
class Dataset {
 public:
  /// Reads and checks the whole file once. It remembers at most `max_marks` places in it.
  Dataset(const fs::path& path, const RecordEncoder& encoder, int threads, size_t max_marks = 1 << 16);

  bool is_plain_text() const { return plain_; }
  /// Such as "JSON Lines".
  std::string form() const { return format_.description(); }
  const Reading& reading() const { return reading_; }
  const RecordEncoder& encoder() const { return encoder_; }
  int64_t size() const;
  /// Over all examples.
  int64_t labelled_tokens() const {
    return plain_ ? items_ - ceil_div(items_, encoder_.window_tokens()) : labelled_;
  }
  /// Fails if that part of the file is no longer what was checked.
  Example at(int64_t index) const;
  /// The size of the longest sample.
  int64_t longest() const { return longest_; }
  /// Of the tokens and labels.
  std::string digest() const { return digest_.hex(); }
  /// False if it is all `input_ids`.
  bool is_tokenised_here() const { return plain_ || tokenised_; }
  /// The tokens that it teaches as the end of a text or of an answer.
  std::set<TokenId> ends() const;

 private:
  /// A file is a series of items: tokens if it is plain text, and otherwise examples.
  struct Items {
    std::vector<TokenId> tokens;
    RecordEncoder::Record record;
    DataRecord source;

    int64_t count() const { return std::ssize(tokens) + std::ssize(record.examples); }
  };
  struct Mark {
    FilePlace place;
    int64_t first_item;
    /// The sum over the passages up to the next mark.
    size_t hash = 0;
  };

  Items decode(const Passage& passage) const;
  /// The passages from a mark to the next.
  std::vector<Passage> read_again(size_t mark) const;
  void warn_if_written() const;
  void scan(int threads);
  void add(const Passage& passage, const Items& items);

  InputFile file_;
  /// When the file was last written, until a change has been reported.
  mutable std::optional<fs::file_time_type> written_;
  const RecordEncoder& encoder_;
  DataFormat format_;
  bool plain_;
  size_t max_marks_;
  /// One for every `stride_` passages.
  std::vector<Mark> marks_;
  /// The windows of long texts, by index. Reading one again would mean encoding its whole text.
  std::map<int64_t, Example> kept_;
  int64_t stride_ = 1;
  int64_t passages_ = 0;
  int64_t items_ = 0;
  int64_t longest_ = 0;
  int64_t labelled_ = 0;
  int64_t incomplete_ = 0;
  int64_t truncated_ = 0;
  int64_t unlabelled_ = 0;
  int64_t split_ = 0;
  int64_t nameless_ = 0;
  bool tokenised_ = false;
  std::set<TokenId> ends_;
  /// How many records of ids end with each special token.
  std::map<TokenId, int64_t> last_specials_;
  int64_t id_records_ = 0;
  Reading reading_;
  Digest digest_;
};

}  // namespace ck
