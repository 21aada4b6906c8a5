// A tokenizer as plain data, whatever file it came from. All strings are valid UTF-8.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "text/token.hpp"

namespace ck {

constexpr TokenId max_token_id = 2'000'000;

struct BpeSpec {
  std::vector<std::pair<std::string, std::string>> merges;  ///< The first has the highest priority.
  /// By id, in place of `merges`: as in SentencePiece, any two tokens merge if they spell a third,
  /// the one with the highest score first.
  std::vector<double> scores;
  /// In place of either: any two of these tokens merge if they spell a third. The first in the list is made
  /// first, and with its shortest left part.
  std::vector<TokenId> merge_order;
  std::optional<std::string> unknown_token;  ///< Without one, unknown characters are dropped.
  bool fuse_unknown = false;                 ///< One token for a run of unknown characters.
  bool byte_fallback = false;                ///< Spell unknown characters as <0xNN> tokens.
  bool ignore_merges = false;                ///< A word in the vocabulary is one token.
};

struct WordPieceSpec {
  std::string unknown_token = "[UNK]";  ///< For a word that cannot be spelt, or is too long.
  std::string continuation = "##";      ///< Begins each token that is not a word's first.
  int64_t max_word_characters = 100;
};

struct UnigramSpec {
  std::vector<double> scores;  ///< By id.
  std::optional<TokenId> unknown_id;
  bool byte_fallback = false;
};

/// A token that is found in the text before the text is split into words.
struct AddedToken {
  TokenId id = 0;
  std::string content;
  bool special = false;      ///< Decodes to nothing.
  bool normalized = false;   ///< Looked for after normalising instead of before.
  bool lstrip = false;       ///< Swallows the white space before it.
  bool rstrip = false;       ///< Swallows the white space after it.
  bool single_word = false;  ///< Not found next to a word character.
};

namespace stage {

/// By default NFC.
struct UnicodeForm {
  bool composed = true;
  bool compatible = false;
};

struct Lowercase {};

struct StripMarks {
  bool only_nonspacing = false;
};

/// Drops control characters, and makes all white space a space.
struct CleanText {};

/// Puts spaces around each Chinese character.
struct SpaceIdeographs {};

struct MapCharacters {
  std::string map;  ///< The bytes of a CharacterMap, which are not text.
};

/// Drops the white space at the ends.
struct Strip {
  bool left = true, right = true;
};

struct Prepend {
  std::string prefix;
};

struct Replace {
  std::string from, to;
  bool only_at_start = false;  ///< For a normaliser.
};

struct ReplaceMatches {
  std::string pattern, to;
};

/// Keeps what lies between white space.
struct SplitAtSpaces {};

/// Makes each punctuation mark a word.
struct Punctuation {};

/// Cuts a text at the matches of a regular expression, in Oniguruma's syntax.
struct Split {
  /// What becomes of a match. It merges only with a gap, and `contiguous` joins a run of matches.
  enum class Behavior { isolated, removed, merged_with_previous, merged_with_next, contiguous };

  std::string pattern;
  Behavior behavior = Behavior::isolated;
  bool invert = false;  ///< Matches and the gaps between them change roles.
};

struct Digits {
  bool individual = false;
};

/// Spells each byte as one printable character.
struct ByteLevel {
  bool add_prefix_space = false;
  bool split = true;  ///< First, with GPT-2's pattern.
};

/// Spells each space as a marker.
struct Metaspace {
  enum class Prefix { always, first, never };

  std::string marker = "▁";
  Prefix prefix = Prefix::always;
  bool split = true;  ///< Before each marker.
};

}  // namespace stage

using NormalizerStage = std::variant<stage::UnicodeForm, stage::Lowercase, stage::StripMarks,
                                     stage::CleanText, stage::SpaceIdeographs, stage::MapCharacters,
                                     stage::Strip, stage::Prepend, stage::Replace, stage::ReplaceMatches>;
using PreTokenizerStage = std::variant<stage::SplitAtSpaces, stage::Punctuation, stage::Split, stage::Digits,
                                       stage::ByteLevel, stage::Metaspace>;

/// From tokens back to text. The members apply in order.
struct DecoderSpec {
  enum class Bytes { none, byte_level, fallback };

  std::string dropped_from_first_token;
  std::vector<stage::Replace> replacements;  ///< Within each token.
  Bytes bytes = Bytes::none;                 ///< How tokens spell raw bytes.
  std::string separator;                     ///< Between tokens.
  std::string continuation;                  ///< A token that begins with it loses it, and has no separator.
  std::vector<stage::Replace> clean_up;      ///< Within each token and its separator.
  std::string strip;                         ///< A character to remove from the start of the text,
  int64_t strip_count = 0;                   ///< at most this many times.
};

/// One piece of an encoder's input, and the token type of that piece.
struct FramePart {
  enum class Kind { token, first_text, second_text };

  Kind kind = Kind::token;
  TokenId token = 0;
  int32_t type = 0;
};
using Frame = std::vector<FramePart>;

struct TokenizerSpec {
  std::vector<AddedToken> added_tokens;
  std::vector<NormalizerStage> normalizer;
  std::vector<PreTokenizerStage> pre_tokenizer;
  std::vector<std::string> vocabulary;  ///< By id. An unused id is empty.
  std::variant<BpeSpec, WordPieceSpec, UnigramSpec> model;
  Frame single{{FramePart::Kind::first_text}};  ///< What is put around a text, such as BOS and EOS.
  Frame pair{{FramePart::Kind::first_text}, {FramePart::Kind::second_text, 0, 1}};
  bool gives_types = true;
  bool cuts_from_left = false;
  DecoderSpec decoder;
  /// Tokens of the vocabulary that are found whole in a chat template's own text, and nowhere else.
  std::vector<TokenId> chat_markers;
  bool split_special_tokens = false;  ///< Their spellings stay text everywhere.
};

}  // namespace ck
