// How each family writes its reasoning and its calls. The parser, the grammar and the writer of earlier calls
// all work from these tables.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "language/markers.hpp"

namespace ck {

enum class Notation {
  json,
  /// `(city="Paris", metric=True)`
  python,
  /// `{city:<|"|>Paris<|"|>}`
  bare_keys,
  /// `<parameter=city>Paris</parameter>`, up to `</function>`
  tags,
};

/// A call is an opener, the head, the name, a middle, the arguments and a tail. Where there is a separator,
/// further calls follow it, from their heads on, up to the closer. The openers are exact, and the other parts
/// are patterns. Of several, the first is the usual one.
struct CallFormat {
  std::string name;
  /// What every opener starts with, if that is a tag. A reply that may not call never has it.
  std::string tag = {};
  std::vector<std::string> openers = {};
  std::string head = {};
  std::vector<std::string> middles = {""};
  /// What may stand for the middle and the arguments.
  std::optional<std::string> no_arguments = {};
  Notation notation = Notation::json;
  std::vector<std::string> tails = {""};
  std::string separator = {};
  std::string closer = {};
  /// Around a string of Notation::bare_keys.
  std::string quote = {};
  /// A token that may come before a call, and means nothing.
  std::string prelude = {};
  /// All before the arguments is the header of a message.
  bool is_in_channels = false;
  bool has_one_call = false;
  /// The template insists on ids of nine letters and digits.
  bool has_short_ids = false;
  /// For a template that does not write calls: a text in its prompt, or else a token, that gives it away.
  std::string told_by = {};
  std::string known_by = {};
};

std::span<const CallFormat> call_formats();
/// The characters of a tool's name, which no format takes for the name's end.
bool is_name_character(char byte);

/// A reply of gpt-oss is several messages, each with a header:
/// <|start|>assistant<|channel|>analysis<|message|>The text.<|end|>
struct Channels {
  std::string start = "<|start|>";
  std::string channel = "<|channel|>";
  std::string constrain = "<|constrain|>";
  std::string message = "<|message|>";
  std::string end = "<|end|>";
};
inline constexpr std::string_view channel_recipient = " to=functions.";

struct ReasoningFormat {
  /// Both are empty where there are channels.
  std::string open, close;
  std::optional<Channels> channels = {};

  /// A vocabulary's own, or else <think>.
  static ReasoningFormat of(const Tokenizer& tokenizer);
};

/// The formats of one reply, in the codes of `markers`.
struct ReplySyntax {
  /// A text that is no chat has neither. `call_format` may be null.
  ReplySyntax(const Tokenizer& tokenizer, bool is_chat, const CallFormat* call_format);

  Markers markers;
  ReasoningFormat reasoning;
  std::optional<CallFormat> calls;
};

/// Where a prompt leaves the reply.
enum class ReplyStart {
  /// It may begin with reasoning.
  fresh,
  reasoning,
  answer,
};

}  // namespace ck
