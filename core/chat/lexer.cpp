#include "chat/lexer.hpp"

#include <charconv>

#include "chat/limits.hpp"
#include "chat/serialize.hpp"
#include "chat/syntax.hpp"
#include "chat/unicode.hpp"

namespace ck::jinja {

namespace {

using Type = Token::Type;

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Token> run() {
    at_offset(at_, [&] {
      check_encoding();
      for (read_text(); at_ < source_.size(); read_text()) {
        if (peek(1) == '#') {
          skip_comment();
        } else if (!read_raw()) {
          read_tag();
        }
      }
    });
    tokens_.push_back({Type::end, at_, ""});
    return std::move(tokens_);
  }

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0'; }

  void emit(Type type, size_t size) {
    tokens_.push_back({type, at_, std::string(source_.substr(at_, size))});
    at_ += size;
  }

  void check_encoding() {
    for (; at_ < source_.size(); at_ = character_at(source_, at_).end) {
      if (character_at(source_, at_).code == Character::invalid) fail("not valid UTF-8");
    }
    at_ = 0;
  }

  // Leaves `at_` at the next tag or at the end.
  void read_text() {
    const size_t begin = at_;
    while (at_ < source_.size() && (peek() != '{' || (peek(1) != '{' && peek(1) != '%' && peek(1) != '#')))
      ++at_;
    emit_text(begin);
  }

  // From `begin` to `at_`, less the white space that the tag there takes.
  void emit_text(size_t begin) {
    std::string_view text = source_.substr(begin, at_ - begin);
    if (peek(2) == '-') {
      text = without_trailing_space(text);
    } else if (at_ < source_.size() && peek(1) != '{' && peek(2) != '+') {
      const size_t line = text.rfind('\n') + 1;
      const bool starts_line = line > 0 || begin == 0 || source_[begin - 1] == '\n';
      if (starts_line && skip_space(text, line) == text.size()) text = text.substr(0, line);
    }
    if (!text.empty()) tokens_.push_back({Type::text, begin, std::string(text)});
  }

  static bool is_sign(char c) { return c == '-' || c == '+'; }

  // `sign` is the character before the closing delimiter.
  void trim_after_tag(char sign, bool is_print) {
    if (sign == '-') {
      at_ = skip_space(source_, at_);
    } else if (sign != '+' && !is_print && peek() == '\n') {
      ++at_;
    }
  }

  void skip_comment() {
    const size_t inside = at_ + (is_sign(peek(2)) ? 3 : 2);
    const size_t end = source_.find("#}", inside);
    if (end == std::string_view::npos) fail("the comment is not closed");
    at_ = end + 2;
    trim_after_tag(end > inside ? source_[end - 1] : ' ', false);
  }

  // The offset after a tag at `begin` that holds only `word`, or npos.
  size_t after_bare_tag(size_t begin, std::string_view word) const {
    size_t at = begin;
    const auto take = [&](std::string_view part) {
      const bool found = source_.substr(at).starts_with(part);
      if (found) at += part.size();
      return found;
    };
    if (!take("{%")) return std::string_view::npos;
    if (!take("-")) take("+");
    at = skip_space(source_, at);
    if (!take(word)) return std::string_view::npos;
    at = skip_space(source_, at);
    return take("%}") || take("-%}") || take("+%}") ? at : std::string_view::npos;
  }

  bool read_raw() {
    size_t begin = after_bare_tag(at_, "raw");
    if (begin == std::string_view::npos) return false;
    if (source_[begin - 3] == '-') begin = skip_space(source_, begin);
    for (size_t tag = begin; (tag = source_.find("{%", tag)) != std::string_view::npos; ++tag) {
      const size_t end = after_bare_tag(tag, "endraw");
      if (end == std::string_view::npos) continue;
      at_ = tag;
      emit_text(begin);
      at_ = end;
      trim_after_tag(source_[end - 3], false);
      return true;
    }
    fail("the tag 'raw' is not closed");
  }

  void read_tag() {
    const size_t begin = at_;
    const bool is_print = peek(1) == '{';
    emit(Type::symbol, 2);
    if (is_sign(peek())) ++at_;
    open_braces_ = 0;
    while ((at_ = skip_space(source_, at_)) < source_.size()) {
      if (open_braces_ == 0 && read_tag_end(is_print)) return;
      read_token();
    }
    throw SourceError(begin, "the tag is not closed");
  }

  bool read_tag_end(bool is_print) {
    const char sign = peek();
    const size_t sign_size = sign == '-' || (sign == '+' && !is_print) ? 1 : 0;
    if (!source_.substr(at_ + sign_size).starts_with(is_print ? "}}" : "%}")) return false;
    at_ += sign_size;
    emit(Type::symbol, 2);
    trim_after_tag(sign, is_print);
    return true;
  }

  void read_token() {
    if (after_digits(0) > 0) return read_number();
    if (starts_identifier(character_at(source_, at_).code)) return read_name();
    if (peek() == '"' || peek() == '\'') return read_string();
    for (const std::string_view symbol : {"//", "**", "==", "!=", "<=", ">="}) {
      if (source_.substr(at_).starts_with(symbol)) return emit(Type::symbol, 2);
    }
    if (std::string_view("+-*/%~<>=.,:|()[]{}").find(peek()) == std::string_view::npos) {
      fail("unexpected character '{}'", encode_utf8(character_at(source_, at_).code));
    }
    if (peek() == '{') ++open_braces_;
    if (peek() == '}' && --open_braces_ < 0) fail("unexpected '}}'");
    emit(Type::symbol, 1);
  }

  void read_name() {
    size_t size = 0;
    for (Character next = character_at(source_, at_); continues_identifier(next.code);
         next = character_at(source_, next.end))
      size = next.end - at_;
    if (size > max_name_bytes) fail("a name is longer than {} bytes", max_name_bytes);
    emit(Type::name, size);
  }

  // Single underscores may stand between them.
  size_t after_digits(size_t ahead, std::string_view digits = "0123456789") const {
    const auto has_digit = [&](size_t place) { return digits.find(peek(place)) != std::string_view::npos; };
    while (has_digit(ahead)) ahead += peek(ahead + 1) == '_' && has_digit(ahead + 2) ? 2 : 1;
    return ahead;
  }

  void read_number() {
    if (peek() == '0' && std::string_view("bBoOxX").find(peek(1)) != std::string_view::npos)
      return emit(Type::integer, after_digits(peek(2) == '_' ? 3 : 2, "0123456789abcdefABCDEF"));
    const size_t whole = after_digits(0);
    size_t size = whole;
    if (source_[at_ - 1] != '.') {  // rows.0.1 is two subscripts.
      if (peek(size) == '.' && after_digits(size + 1) > size + 1) size = after_digits(size + 1);
      const size_t exponent = size + (is_sign(peek(size + 1)) ? 2 : 1);
      if ((peek(size) == 'e' || peek(size) == 'E') && after_digits(exponent) > exponent)
        size = after_digits(exponent);
    }
    if (size > whole) return emit(Type::real, size);
    if (peek() == '0' && after_digits(0, "0") < whole) fail("an integer cannot begin with 0");
    emit(Type::integer, whole);
  }

  void read_string() {
    Token token{Type::string, at_, ""};
    const char quote = source_[at_++];
    while (peek() != quote) {
      if (at_ + 1 >= source_.size()) throw SourceError(token.offset, "the string is not closed");
      if (peek() == '\\') {
        token.spelling += read_escape();
      } else {
        token.spelling += source_[at_++];
      }
    }
    ++at_;
    tokens_.push_back(std::move(token));
  }

  std::string read_escape() {
    constexpr std::string_view letters = "\\'\"abfnrtv";
    constexpr std::string_view meanings = "\\'\"\a\b\f\n\r\t\v";
    const char letter = peek(1);
    if (letter == 'x') return read_code_point(2, 2, 16);
    if (letter == 'u') return read_code_point(2, 4, 16);
    if (letter == 'U') return read_code_point(2, 8, 16);
    if (letter >= '0' && letter <= '7') return read_code_point(1, 3, 8);
    if (letter == 'N') fail("a character's name in an escape sequence is not supported");
    if (const Character next = character_at(source_, at_ + 1); next.code >= 0x80) {
      at_ = next.end;
      return numeric_escape(next.code);  // Jinja escapes the character, and the backslashes then pair up.
    }
    at_ += 2;
    if (letter == '\n') return "";
    const size_t known = letters.find(letter);
    return known != std::string_view::npos ? std::string{meanings[known]} : std::string{'\\', letter};
  }

  // Only an octal escape may have fewer digits.
  std::string read_code_point(size_t prefix, size_t width, int base) {
    const std::string_view digits = source_.substr(at_ + prefix, width);
    uint32_t code = 0;
    const size_t used =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr - digits.data();
    if (base == 16 && used < width) fail("the escape sequence needs {} hexadecimal digits", width);
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) fail("U+{:X} is not a character", code);
    at_ += prefix + used;
    return encode_utf8(static_cast<int32_t>(code));
  }

  std::string_view source_;
  size_t at_ = 0;
  int open_braces_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::string normalize_line_breaks(std::string_view source) {
  std::string result;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) result += source[i] == '\r' ? '\n' : source[i];
  }
  if (result.ends_with('\n')) result.pop_back();
  return result;
}

std::vector<Token> tokenize(std::string_view source) { return Lexer(source).run(); }

}  // namespace ck::jinja
