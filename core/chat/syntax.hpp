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
    fraction,  ///< A floating-point literal, which is refused if it is reached.
    variable,
    list,         ///< items
    tuple,        ///< items
    dict,         ///< key, value, key, value, ...
    attribute,    ///< object; `literal` is the name
    subscript,    ///< object, key
    slice,        ///< object, start, stop, step
    arithmetic,   ///< left, right; `name` is the symbol
    comparison,   ///< two or more, with a symbol in `labels` between each two
    logical_not,  ///< operand
    logical_and,  ///< left, right
    logical_or,   ///< left, right
    conditional,  ///< result, condition, alternative
    call,         ///< callee, arguments
    method,       ///< object, arguments
    filter,       ///< value, arguments
    test,         ///< value, arguments
  };

  Form form = Form::literal;
  size_t offset = 0;
  std::string name;
  Value literal;
  std::vector<Expression> operands;
  /// The names of the last arguments, or the symbols of a comparison.
  std::vector<std::string> labels;
  int height = 1;
};

/// The variables that a scope mentions itself, each with whether its first mention is an assignment
/// outside any `if`. Jinja then hides a global of that name even before the assignment.
using Mentions = std::map<std::string, bool, std::less<>>;

struct Block {
  std::vector<Statement> statements;
  /// Empty for a branch of an `if`, which is not a scope.
  Mentions mentions;
};

struct Statement {
  /// The comments give the expressions, then the blocks.
  enum class Form {
    print,       ///< value
    branch,      ///< conditions; one for each, and perhaps `else`
    loop,        ///< target, items, condition; body, and perhaps `else`
    assign,      ///< target, value
    capture,     ///< target; body
    macro,       ///< name, then each parameter and its default; body
    generation,  ///< none; body
    break_loop,
    continue_loop,
  };

  Form form;
  size_t offset;
  std::vector<Expression> expressions;
  std::vector<Block> blocks;
};

}  // namespace ck::jinja
