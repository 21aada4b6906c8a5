// The tree of a parsed template. Places are byte offsets into the source.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "chat/value.hpp"
#include "support/error.hpp"

namespace ck::jinja {

class SourceError : public Error {
 public:
  SourceError(size_t place, const std::string& cause) : Error(cause), offset(place) {}

  size_t offset;
};

/// Runs `action`, and gives any Error that has no place yet the value that `offset` has by then.
template <class Action>
decltype(auto) at_offset(const size_t& offset, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const SourceError&) {
    throw;
  } catch (const Error& error) {
    throw SourceError(offset, error.what());
  }
}

struct Expression {
  /// The comments give the operands.
  enum class Form {
    literal,
    variable,
    list,         ///< items
    tuple,        ///< items
    dict,         ///< key, value, key, value, ...
    attribute,    ///< object; `literal` is the name
    subscript,    ///< object, key
    slice,        ///< object, start, stop, step
    arithmetic,   ///< left, right; `name` is the symbol
    sign,         ///< operand; `name` is the symbol
    comparison,   ///< two or more, with a symbol in `labels` between each two
    logical_not,  ///< operand
    logical_and,  ///< left, right
    logical_or,   ///< left, right
    conditional,  ///< result, condition, alternative
    call,         ///< callee, arguments
    method,       ///< object, arguments; `literal` is the name
    filter,       ///< value, arguments
    test,         ///< value, arguments
  };

  Form form = Form::literal;
  size_t offset = 0;
  std::string name;
  Value literal;
  std::vector<Expression> operands;
  /// The symbols of a comparison, or for each argument its name, "*", "**" or nothing.
  std::vector<std::string> labels;
  int height = 1;
};

/// The variables that a scope mentions itself, each with whether its first mention is an assignment
/// outside any `if`. Jinja then hides a global of that name even before the assignment.
using Mentions = std::map<std::string, bool, std::less<>>;

/// The variable that holds a block's text while its filters run. No template can spell it.
constexpr std::string_view captured_text = "the block";

/// The implicit parameters that the body of a macro reads.
struct Implicit {
  bool caller = false;
  bool varargs = false;
  bool kwargs = false;
};

struct Statement;

struct Block {
  std::vector<Statement> statements;
  /// Empty for a branch of an `if`, which is not a scope.
  Mentions mentions;
};

struct Statement {
  /// The comments give the expressions, then the blocks.
  enum class Form {
    print,     ///< values
    branch,    ///< conditions; one for each, and perhaps `else`
    loop,      ///< target, items, condition, whether it is recursive; body, and perhaps `else`
    assign,    ///< target, value
    capture,   ///< filters, and a target unless the text is printed; body
    macro,     ///< name, then each parameter and its default; body
    call,      ///< the call, then each parameter of `caller` and its default; body
    with,      ///< each target and its value; body
    detached,  ///< none; a body that sees only the template's outermost scope
    break_loop,
    continue_loop,
  };

  Form form;
  size_t offset;
  std::vector<Expression> expressions;
  std::vector<Block> blocks;
  Implicit implicit;
};

}  // namespace ck::jinja
