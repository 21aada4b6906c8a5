#pragma once

#include <ctime>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "language/language.hpp"
#include "support/json.hpp"
#include "train/data/chat_tokens.hpp"
#include "train/data/columns.hpp"
#include "train/data/sample.hpp"

namespace ck {

struct EncoderOptions {
  /// Or a GGUF file, with the tokenizer and the chat template. They are needed only if the data holds text.
  fs::path folder;
  /// Those of the model's own config, which that folder may lack.
  std::vector<TokenId> stop_ids;
  int64_t vocab = 0;
  /// The most tokens of a chat or of `input_ids`.
  int64_t record_tokens = 0;
  /// The length of the windows that text is cut into.
  int64_t window_tokens = 0;
  /// Whether a longer record loses its end. If not, it is an error.
  bool truncate = false;
  /// The date for chat templates.
  std::time_t now = 0;
  /// Those that the user has named.
  ColumnNames columns;
};

/// Turns data into tokens and labels. Any thread may use it.
class RecordEncoder {
 public:
  struct Record {
    /// Empty if the record has no labelled token.
    std::vector<Example> examples;
    bool truncated = false;
    /// The tokens that it teaches as the end of a text or of an answer.
    std::set<TokenId> ends;
    /// Of `input_ids`: the special token that the labels end with. One record may do so by chance.
    std::optional<TokenId> last_special;
    bool is_tokenised_here = false;
    bool loses_names = false;
  };

  explicit RecordEncoder(EncoderOptions options);
  RecordEncoder(const RecordEncoder&) = delete;
  RecordEncoder& operator=(const RecordEncoder&) = delete;

  int64_t window_tokens() const { return options_.window_tokens; }
  const ColumnNames& columns() const { return options_.columns; }
  bool has_chat_template() const { return chat_template_.has_value(); }
  /// Takes the content of a DataRecord.
  Record encode(const Json& record) const;
  /// The text that each token adds, special ones too. Without a tokenizer, its id.
  std::vector<std::string> spell(std::span<const TokenId> ids) const;

  /// The first piece of a long text.
  std::vector<TokenId> begin_text(std::string_view piece) const;
  /// A later one. Its first character is the last of the piece before, and gives no token.
  std::vector<TokenId> continue_text(std::string_view piece) const;

 private:
  const Tokenizer& tokenizer() const;
  std::vector<TokenId> checked(std::vector<TokenId> ids) const;
  /// With the tokenizer's own tokens around it, but not those that it spells out there itself.
  std::vector<TokenId> encode_whole(std::string_view text) const;
  void add_example(std::vector<LabelledTokens> sequences, Record& record) const;
  Record read_ids(const Json& record) const;
  ChatFormat chat_format() const;
  Record add_chat(const Chat& chat, EncodedChat encoded) const;
  Record read_chat(const Json& record) const;
  Record read_completion(const Json& record) const;
  Record read_text(std::string_view text) const;

  EncoderOptions options_;
  Language language_;
  /// There is none without a tokenizer.
  std::optional<EndTokens> ends_;
  /// What the tokenizer puts after a text.
  std::vector<TokenId> suffix_;
  std::map<TokenId, std::string> special_spellings_;
  /// As at inference, a GGUF file's start token begins a chat even if the template leaves it out.
  std::vector<TokenId> chat_start_;
  std::optional<ChatTemplate> chat_template_;
  std::string template_problem_;
};

}  // namespace ck
