// What a line means to --embed, and the line that answers it.
#pragma once

#include <span>
#include <string>

#include "embed_options.hpp"
#include "line_reader.hpp"

namespace ck::cli {

inline constexpr int64_t max_embedded_line_bytes = 100'000'000;

/// What is known of a line besides its tokens.
struct EmbeddedLine {
  LineReader::Line line;
  /// The JSON of its `id`, or empty.
  std::string id;
  bool is_pair = false;
  /// Why it has no result, or empty.
  std::string error;
};

/// Any thread may use it.
class LineFormat {
 public:
  /// `source` names the file in messages.
  LineFormat(const EncoderLanguage& language, const EmbedOptions& options, std::string source);

  /// Fills in the rest of `entry`. If that has an error, the input is empty.
  EncoderInput read(EmbeddedLine& entry) const;
  /// Fails on the faults that show without the tokenizer.
  void check(const LineReader::Line& line) const;

  /// These add a line of JSON. `index` counts the results from 0.
  void write(int64_t index, const EmbeddedLine& entry, const EncoderInput& input,
             std::span<const float> result, std::string& out) const;
  static void write_error(int64_t index, const EmbeddedLine& entry, std::string& out);

 private:
  /// A text, a pair or ids.
  struct Content {
    std::string first;
    std::optional<std::string> second;
    std::optional<std::vector<TokenId>> tokens;
    std::string id;
  };

  Content parse(const LineReader::Line& line) const;
  Content parse_json(const std::string& text, const std::string& place) const;
  std::string place_of(const LineReader::Line& line) const;

  const EncoderLanguage& language_;
  const EmbedOptions& options_;
  InputOptions input_;
  bool reads_json_;
  std::string source_;
  /// As JSON strings.
  std::vector<std::string> labels_;
};

}  // namespace ck::cli
