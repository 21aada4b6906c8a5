// Tokenizers for the tests, and answers under a grammar.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "grammar/matcher.hpp"
#include "helpers/testing.hpp"
#include "text/byte_alphabet.hpp"
#include "text/text_stream.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck::test {

using SharedGrammar = std::shared_ptr<const grammar::Grammar>;

struct Tokens {
  explicit Tokens(Tokenizer source, TokenId stop_token) : tokenizer(std::move(source)), stop(stop_token) {}
  /// Its stop token lies past the vocabulary.
  explicit Tokens(const std::string& name)
      : tokenizer(Tokenizer::load(fixture("tokenizers/" + name + "/tokenizer.json"))),
        stop(tokenizer.size() + 70) {}

  grammar::Matcher match(SharedGrammar rules) const { return {std::move(rules), vocabulary, {{stop}, true}}; }

  std::vector<TokenId> allowed(grammar::Matcher& matcher) const {
    std::vector<float> logits(tokenizer.size() + 100);
    matcher.mask(logits);
    std::vector<TokenId> ids;
    for (TokenId id = 0; id < std::ssize(logits); ++id) {
      if (logits[id] == 0) ids.push_back(id);
    }
    return ids;
  }

  Tokenizer tokenizer;
  TokenId stop;
  grammar::Vocabulary vocabulary{tokenizer};
};

constexpr TokenId stop_token = 256, quote_token = 257, marker_token = 258;

/// Each byte is its own id. Then come two special tokens, `</think>`, and pieces that cross JSON's borders.
inline const Tokens& byte_tokens() {
  static const Tokens tokens = [] {
    TokenizerSpec spec;
    for (int byte = 0; byte < 256; ++byte)
      spec.vocabulary.push_back(byte_alphabet::spell(std::string(1, static_cast<char>(byte))));
    for (const char* piece :
         {"<stop>", "<q>",  "</think>", "{\"", "\":", "\": \"", "\",",    "\",\"",      "\"}",
          "\"]",    "\"\"", "},{\"",    "}}",  "]}",  "[]",     "{}",     "\":0,\"\":", "a\":1,\"a\"",
          "ab",     "abc",  " the",     "é",   "éé",  "a\xC3",  "\xA9\"", "\xF0\x9F",   "\\n",
          "\\\"",   "\\u",  "\\ud83d",  "00",  "10",  "-1",     ".5",     "e-",         "true",
          "null",   "\n  ", "    ",     "a<",  "</",  "p>",     ">{",     "k>\n"}) {
      spec.vocabulary.push_back(byte_alphabet::spell(piece));
    }
    spec.added_tokens = {
        {stop_token, "<stop>", true}, {quote_token, "<q>", true}, {marker_token, "</think>"}};
    spec.pre_tokenizer = {stage::ByteLevel{}};
    spec.decoder.bytes = DecoderSpec::Bytes::byte_level;
    return Tokens(Tokenizer(std::move(spec)), stop_token);
  }();
  return tokens;
}

inline SharedGrammar grammar_of(const std::function<grammar::Rule(grammar::Builder&)>& root) {
  grammar::Builder builder;
  const grammar::Rule rule = root(builder);
  return std::move(builder).finish(rule);
}

inline SharedGrammar compile(std::string_view schema, const grammar::JsonStyle& style = {}) {
  return grammar_of(
      [&](grammar::Builder& builder) { return builder.json(Json::parse(schema, "schema"), style); });
}

/// Byte by byte. A backquote stands for `quote_token`.
inline bool feed(grammar::Matcher& matcher, std::string_view text, bool with_quotes = false) {
  return std::ranges::all_of(text, [&](unsigned char byte) {
    return matcher.accept(with_quotes && byte == '`' ? quote_token : byte);
  });
}

/// For BOOST_TEST: whether the grammar takes all of `good` and none of `bad`.
inline boost::test_tools::assertion_result separates(const SharedGrammar& rules,
                                                     const std::vector<std::string>& good,
                                                     const std::vector<std::string>& bad,
                                                     bool with_quotes = false) {
  boost::test_tools::assertion_result result(true);
  for (const bool wanted : {true, false}) {
    for (const std::string& text : wanted ? good : bad) {
      grammar::Matcher matcher = byte_tokens().match(rules);
      if ((feed(matcher, text, with_quotes) && matcher.may_end()) == wanted) continue;
      result = false;
      result.message() << (wanted ? " refuses " : " takes ") << text;
    }
  }
  return result;
}

inline boost::test_tools::assertion_result separates(std::string_view schema,
                                                     const std::vector<std::string>& good,
                                                     const std::vector<std::string>& bad) {
  return separates(compile(schema), good, bad);
}

inline boost::test_tools::assertion_result is_refused(std::string_view schema, std::string_view message) {
  return fails_with(message, [&] { compile(schema); });
}

/// What a model writes that chooses at random, and leans to closing what is open. Nothing if it runs long.
inline std::optional<std::string> random_answer(const Tokens& tokens, const SharedGrammar& rules,
                                                std::mt19937& random) {
  std::vector<TokenId> closers{tokens.stop};
  for (TokenId id = 0; id < tokens.tokenizer.size(); ++id) {
    const std::string bytes = TextStream::bytes_of(tokens.tokenizer, id, false).value_or("");
    if (bytes.size() == 1 && bytes.find_first_of("\"}],@.:") == 0) closers.push_back(id);
  }
  grammar::Matcher matcher = tokens.match(rules);
  std::vector<TokenId> answer;
  while (answer.size() < 400) {
    const std::vector<TokenId> allowed = tokens.allowed(matcher);
    if (allowed.empty()) throw std::logic_error("a dead end after " + tokens.tokenizer.decode(answer));
    TokenId next = allowed[random() % allowed.size()];
    for (size_t tries = 1 + answer.size() / 16; tries > 0; --tries) {
      const TokenId closer = closers[random() % closers.size()];
      if (std::ranges::binary_search(allowed, closer)) next = closer;
    }
    if (!matcher.accept(next)) throw std::logic_error("an allowed token is refused");
    if (next == tokens.stop) return tokens.tokenizer.decode(answer);
    answer.push_back(next);
  }
  return std::nullopt;
}

}  // namespace ck::test
