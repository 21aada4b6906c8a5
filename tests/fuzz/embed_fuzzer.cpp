// The input is a file for `ckrun --embed`. It is read as text and as JSON lines, for vectors and for scores.
#include <algorithm>

#include <boost/json/parse.hpp>

#include "embed_lines.hpp"
#include "fuzzer.hpp"
#include "inputs.hpp"

namespace ck::fuzz {
namespace {

using cli::LineReader;

constexpr int64_t max_line_bytes = 300;

/// As from a pipe that gives `piece` bytes at a time.
std::vector<LineReader::Line> read_lines(std::string_view input, size_t piece) {
  const int64_t size = std::ssize(input);
  const auto read = [&](std::span<char> into) {
    const size_t count = input.copy(into.data(), std::min(into.size(), piece));
    input.remove_prefix(count);
    return count;
  };
  LineReader reader("input", read, max_line_bytes);
  std::vector<LineReader::Line> lines;
  while (std::optional<LineReader::Line> line = reader.next_or_blank()) {
    require(line->number == std::ssize(lines) + 1, "lines are counted");
    if (std::ssize(line->text) > max_line_bytes) line->text.resize(max_line_bytes + 1);
    lines.push_back(*std::move(line));
  }
  require(reader.bytes_read() == size, "all is read");
  return lines;
}

bool is_json(std::string_view text) {
  json::parse_options options;
  options.max_depth = max_line_bytes;
  boost::system::error_code error;
  json::parse(text, error, {}, options);
  return !error;
}

void answer(const std::vector<LineReader::Line>& lines, const EncoderLanguage& language,
            const cli::EmbedOptions& options) {
  const cli::LineFormat format(language, options, "input");
  const std::vector<float> result(language.width());
  for (const LineReader::Line& line : lines) {
    cli::EmbeddedLine entry{line};
    const EncoderInput input = format.read(entry);
    require(input.ids.empty() != entry.error.empty(), "a line has either tokens or an error");
    require(std::ssize(input.ids) <= language.max_length(), "the tokens fit");
    std::string out;
    if (entry.error.empty()) {
      format.write(line.number, entry, input, result, out);
    } else {
      cli::LineFormat::write_error(line.number, entry, out);
    }
    require(out.find('\n') == out.size() - 1 && is_json(out), "the answer is one line of JSON");
  }
}

}  // namespace

std::vector<std::string> sources() { return {"apps/ckrun/embed_lines.cpp", "apps/ckrun/line_reader.cpp"}; }

std::vector<std::string> seeds() {
  return {"\xEF\xBB\xBFOù est le 語?\r\n\r\n \t\nthe\rcat\n\xFF\n" + std::string(400, 'a') + "\nno end",
          R"({"id": 1.5, "text": "the cat", "text_pair": "a dog"})",
          R"({"_id": {"a": ["\n"]}, "query": "the", "document": "cat", "body": "é"})",
          R"({"id": "x", "tokens": [1, 2, 3]})",
          "\"a text\"\n[\"a\", \"pair\"]\n[1]\n7\n{\"text\": \"\\ud800\"}\n",
          "{\"tokens\": []}\n{\"tokens\": [999999]}\n{"};
}

void run(std::string_view input) {
  static const EncoderLanguage embedder(open_model(fixture("encoders/bert")));
  static const EncoderLanguage reranker(open_model(fixture("encoders/bert_reranker")));
  const std::vector<LineReader::Line> lines = read_lines(input, SIZE_MAX);
  const std::vector<LineReader::Line> piped = read_lines(input, 1 + input.size() % 7);
  require(std::ranges::equal(lines, piped, {}, &LineReader::Line::text, &LineReader::Line::text),
          "the lines do not depend on how the bytes arrive");
  for (const bool json_lines : {false, true}) {
    answer(lines, embedder, {.json_lines = json_lines});
    answer(lines, reranker, {.json_lines = json_lines, .query = "the cat"});
  }
  answer(lines, embedder, {.field = "body"});
  answer(lines, reranker, {.json_lines = true});
}

}  // namespace ck::fuzz
