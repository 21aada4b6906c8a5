#include "embed_lines.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <boost/json/serialize.hpp>

#include "support/json.hpp"
#include "support/text_file.hpp"
#include "support/valid_text.hpp"

namespace ck::cli {
namespace {

/// In the fewest digits that read back as the same float.
void append_float(float value, std::string& out) {
  if (!std::isfinite(value)) {
    out += "null";
    return;
  }
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

std::string json_string(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(text));
}

void open_result(int64_t index, const EmbeddedLine& entry, std::string& out) {
  out += fmt::format(R"({{"index": {}, )", index);
  if (!entry.id.empty()) out += fmt::format(R"("id": {}, )", entry.id);
}

}  // namespace

LineFormat::LineFormat(const EncoderLanguage& language, const EmbedOptions& options, std::string source)
    : language_(language),
      options_(options),
      input_(options.input_for(language)),
      reads_json_(options.reads_json()),
      source_(std::move(source)) {
  if (!reads_json_) language.tokenizer();
  for (const std::string& label : language.labels()) labels_.push_back(json_string(label));
}

std::string LineFormat::place_of(const LineReader::Line& line) const {
  return fmt::format("{}: line {}", source_, line.number);
}

LineFormat::Content LineFormat::parse_json(const std::string& text, const std::string& place) const {
  const Json value = Json::parse(text, place);
  if (value.is_string()) return {std::string(value.string())};
  if (value.is_array()) {
    const std::vector<Json> texts = value.items();
    if (texts.size() != 2) value.reject("a list must hold the two texts of a pair");
    return {std::string(texts[0].string()), std::string(texts[1].string())};
  }
  if (!value.is_object()) value.reject("expected a string, a list of two or an object");
  Content content;
  const auto either = [&](const char* key, const char* other) {
    return value.find(key) ? value.find(key) : value.find(other);
  };
  if (const auto id = either("id", "_id"))
    content.id = id->is_number() && !id->is_integer_literal() ? fmt::format("{}", id->number()) : id->dump();
  const auto main = options_.field.empty() ? either("text", "document") : value.at(options_.field);
  const auto query = language_.gives_scores() ? value.find("query") : std::nullopt;
  if (main && query) {
    content.first = query->string();
    content.second = main->string();
  } else if (main) {
    content.first = main->string();
    if (const auto second = value.find("text_pair")) content.second = second->string();
  } else if (const auto tokens = value.find("tokens")) {
    content.tokens.emplace();
    for (const Json& id : tokens->items())
      content.tokens->push_back(static_cast<TokenId>(id.integer(0, max_count)));
  } else {
    value.reject(R"(it has no "text"; --field names another key)");
  }
  return content;
}

LineFormat::Content LineFormat::parse(const LineReader::Line& line) const {
  const std::string place = place_of(line);
  if (std::ssize(line.text) > max_embedded_line_bytes)
    fail("{}: it is over the limit of {}", place, format_bytes(max_embedded_line_bytes));
  Content content;
  try {
    check_text(line.text);
    content = reads_json_ ? parse_json(line.text, place) : Content{line.text};
  } catch (const TextError& error) {
    fail("{}, column {}: {}", place, error.column, error.cause);
  }
  if (!options_.query) return content;
  if (content.second || content.tokens) fail("{}: with --query, a line holds one text", place);
  content.second = std::exchange(content.first, *options_.query);
  return content;
}

void LineFormat::check(const LineReader::Line& line) const { parse(line); }

EncoderInput LineFormat::read(EmbeddedLine& entry) const {
  try {
    const Content content = parse(entry.line);
    entry.id = content.id;
    entry.is_pair = content.second || content.tokens;
    return about(place_of(entry.line), [&] {
      if (content.tokens) return language_.tokens(*content.tokens, input_);
      return content.second ? language_.pair(content.first, *content.second, input_)
                            : language_.text(content.first, input_);
    });
  } catch (const Error& error) {
    entry.error = error.what();
    return {};
  }
}

void LineFormat::write(int64_t index, const EmbeddedLine& entry, const EncoderInput& input,
                       std::span<const float> result, std::string& out) const {
  open_result(index, entry, out);
  out += fmt::format(R"("tokens": {}, "cut": {}, )", input.ids.size(), input.cut);
  if (!language_.gives_scores()) {
    out += R"("embedding": [)";
    for (size_t i = 0; i < result.size(); ++i) append_float(result[i], out += i == 0 ? "" : ", ");
    out += "]}\n";
    return;
  }
  const auto best = static_cast<size_t>(std::ranges::max_element(result) - result.begin());
  append_float(result[best], out += R"("score": )");
  if (result.size() > 1) {
    out += fmt::format(R"(, "label": {}, "scores": {{)", labels_[best]);
    for (size_t i = 0; i < result.size(); ++i)
      append_float(result[i], out += (i == 0 ? "" : ", ") + labels_[i] + ": ");
    out += "}";
  }
  out += "}\n";
}

void LineFormat::write_error(int64_t index, const EmbeddedLine& entry, std::string& out) {
  open_result(index, entry, out);
  out += fmt::format(R"("error": {}}})", json_string(as_valid_text(entry.error))) + "\n";
}

}  // namespace ck::cli
