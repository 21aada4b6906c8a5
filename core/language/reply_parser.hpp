#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "language/reply.hpp"
#include "language/reply_plan.hpp"
#include "language/tag_reader.hpp"
#include "language/value_reader.hpp"

namespace ck {

struct ReplyOptions {
  /// Otherwise all is content.
  bool is_chat = false;
  ReplyStart start = ReplyStart::fresh;
  /// The reply goes on from a text, so its first white space counts.
  bool continues = false;
  /// Null if there is neither a tool nor a schema.
  std::shared_ptr<const ReplyPlan> plan = {};
  /// The calls' ids are made from it.
  uint64_t seed = 0;
};

/// Parts a reply into reasoning, content and calls. It decides nothing before it has to, so it gives the same
/// however the reply is cut. Whatever does not prove to be a marker or a call of a known tool is text.
class ReplyParser {
 public:
  ReplyParser(const Tokenizer& tokenizer, ReplyOptions options);

  const Markers& markers() const { return syntax_.markers; }
  /// Takes whole characters, and the codes of markers(). Fails on a call that breaks off its format once its
  /// arguments have begun, which reply_grammar() rules out.
  void push(std::string_view coded, Reply& reply);
  /// Hands over what was held back. A call that is cut short stays so.
  void finish(Reply& reply);

  bool is_reasoning() const { return phase_ == Phase::reasoning; }
  /// Within a call or a header.
  bool is_in_markup() const;

 private:
  enum class Phase { opening, reasoning, content, header, arguments, tail, between_calls };
  struct CallStart : Match {
    /// Null if the text ends within the name.
    const Tool* tool = nullptr;
    bool has_arguments = true;
  };

  /// Each works on the start of `rest_`, and says whether it has got any further.
  bool advance(Reply& reply);
  bool read_opening(Reply& reply);
  bool read_text(Reply& reply);
  bool read_header(Reply& reply);
  bool read_arguments(Reply& reply);
  bool read_tail(Reply& reply);
  bool read_between_calls(Reply& reply);

  /// Acts on the marker at `offset`, if one is there, after the text before it.
  Match::State read_marker(size_t offset, Reply& reply);
  CallStart match_call(std::string_view text) const;
  CallStart match_from_head(std::string_view text, size_t offset) const;
  const Tool* find_tool(std::string_view name) const;
  void begin_call(const CallStart& start, Reply& reply);
  void open_message(const std::string& header, Reply& reply);
  void add_text(std::string_view text, Reply& reply);
  std::string take(size_t size, Reply& reply);
  bool may_call() const { return options_.plan && options_.plan->may_call(); }

  ReplyOptions options_;
  ReplySyntax syntax_;
  Phase phase_;
  /// What is still undecided.
  std::string rest_;
  bool has_ended_ = false;
  /// The white space that comes next in each part, if more text does.
  std::string reasoning_gap_, content_gap_;
  /// White space at the start of the content is left out.
  bool trims_content_;
  /// A call has ended the reasoning, whose own end may still come.
  bool has_open_reasoning_ = false;
  std::variant<ValueReader, TagReader> arguments_;
};

/// The `text` of a reply in channels, without its analysis.
std::string_view without_analysis(std::string_view text);

}  // namespace ck
