#pragma once

#include <initializer_list>
#include <span>

#include "chat/lexer.hpp"
#include "chat/syntax.hpp"

namespace ck::jinja {

/// A cursor over tokens, and Jinja's grammar of expressions.
class ExpressionParser {
 public:
  using Spellings = std::initializer_list<std::string_view>;

  explicit ExpressionParser(std::span<const Token> tokens) : tokens_(tokens) {}

  const Token& peek(size_t ahead = 0) const;
  const Token& next();
  /// These match names and symbols only.
  bool sees(Spellings spellings, size_t ahead = 0) const;
  bool accept(std::string_view spelling);
  void expect(std::string_view spelling);
  const Token& expect_name();
  [[noreturn]] void reject(std::string_view expected) const;

  /// One expression, or a tuple without brackets. In `if` and `for` tags, `a if b` needs brackets.
  Expression expressions(bool allow_conditional = true);
  Expression expression();
  Expression primary();
  /// A primary with its attributes, subscripts and calls.
  Expression postfix(Expression operand);
  /// The name and the arguments of one filter.
  Expression filter(Expression operand);

 private:
  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression arithmetic(size_t level = 0);
  Expression unary();
  Expression filters(Expression operand);
  Expression call(Expression callee);
  Expression test(Expression operand);
  Expression member(Expression object);
  Expression subscript(Expression object);
  Expression collection(Expression::Form form, std::string_view close);
  Expression integer();
  Expression with_arguments(Expression target);

  std::span<const Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
};

Expression literal(size_t offset, Value value);
/// Adds an operand, within the limit on depth.
void adopt(Expression& parent, Expression operand);

}  // namespace ck::jinja
