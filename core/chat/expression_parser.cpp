#include "chat/expression_parser.hpp"

#include <algorithm>

#include "chat/limits.hpp"
#include "chat/numbers.hpp"

namespace ck::jinja {

namespace {

using Form = Expression::Form;
using Type = Token::Type;

Expression node(Form form, const Token& token, Expression first) {
  Expression result{form, token.offset, token.spelling};
  adopt(result, std::move(first));
  return result;
}

}  // namespace

Expression literal(size_t offset, Value value) { return {Form::literal, offset, "", std::move(value)}; }

void adopt(Expression& parent, Expression operand) {
  parent.height = std::max(parent.height, operand.height + 1);
  check_depth(parent.height);
  parent.operands.push_back(std::move(operand));
}

const Token& ExpressionParser::peek(size_t ahead) const {
  return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::next() {
  const Token& token = peek();
  ++at_;
  return token;
}

bool ExpressionParser::sees(Spellings spellings, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.type == Type::name || token.type == Type::symbol) &&
         std::ranges::find(spellings, token.spelling) != spellings.end();
}

bool ExpressionParser::accept(std::string_view spelling) {
  if (!sees({spelling})) return false;
  next();
  return true;
}

void ExpressionParser::expect(std::string_view spelling) {
  if (!accept(spelling)) reject(fmt::format("'{}'", spelling));
}

const Token& ExpressionParser::expect_name() {
  if (peek().type != Type::name) reject("a name");
  return next();
}

void ExpressionParser::reject(std::string_view expected) const {
  if (peek().type == Type::end) fail("expected {}, found the end of the template", expected);
  fail("expected {}, found '{:.40}'", expected, peek().spelling);
}

Expression ExpressionParser::expressions(bool allow_conditional) {
  const auto item = [&] { return allow_conditional ? expression() : disjunction(); };
  Expression first = item();
  if (!sees({","})) return first;
  Expression tuple = node(Form::tuple, peek(), std::move(first));
  while (accept(",") && !sees({")", "}}", "%}"})) adopt(tuple, item());
  return tuple;
}

Expression ExpressionParser::expression() {
  const Nesting nesting(depth_);
  Expression result = disjunction();
  while (sees({"if"})) {
    result = node(Form::conditional, next(), std::move(result));
    adopt(result, disjunction());
    adopt(result,
          accept("else") ? expression() : literal(result.offset, Value::undefined("the 'if' has no 'else'")));
  }
  return result;
}

Expression ExpressionParser::disjunction() {
  Expression result = conjunction();
  while (sees({"or"})) {
    result = node(Form::logical_or, next(), std::move(result));
    adopt(result, conjunction());
  }
  return result;
}

Expression ExpressionParser::conjunction() {
  Expression result = negation();
  while (sees({"and"})) {
    result = node(Form::logical_and, next(), std::move(result));
    adopt(result, negation());
  }
  return result;
}

Expression ExpressionParser::negation() {
  if (!sees({"not"})) return comparison();
  const Nesting nesting(depth_);
  const Token& keyword = next();
  return node(Form::logical_not, keyword, negation());
}

Expression ExpressionParser::comparison() {
  const auto sees_operator = [&] {
    return sees({"==", "!=", "<", "<=", ">", ">=", "in"}) || (sees({"not"}) && sees({"in"}, 1));
  };
  Expression first = arithmetic();
  if (!sees_operator()) return first;
  Expression chain = node(Form::comparison, peek(), std::move(first));
  while (sees_operator()) {
    const std::string prefix = accept("not") ? "not " : "";
    chain.labels.push_back(prefix + next().spelling);
    adopt(chain, arithmetic());
  }
  return chain;
}

Expression ExpressionParser::arithmetic(size_t level) {
  static const std::vector<std::vector<std::string_view>> levels{
      {"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}};
  if (level == levels.size()) return filters(unary());
  Expression result = arithmetic(level + 1);
  while (std::ranges::any_of(levels[level], [&](std::string_view symbol) { return sees({symbol}); })) {
    result = node(Form::arithmetic, next(), std::move(result));
    adopt(result, arithmetic(level + 1));
  }
  return result;
}

Expression ExpressionParser::unary() {
  if (!sees({"-", "+"})) return postfix(primary());
  const Nesting nesting(depth_);
  const Token& sign = next();
  return node(Form::sign, sign, unary());
}

Expression ExpressionParser::filters(Expression operand) {
  while (true) {
    if (accept("|")) {
      operand = filter(std::move(operand));
    } else if (sees({"("})) {
      operand = call(std::move(operand));
    } else if (accept("is")) {
      operand = test(std::move(operand));
    } else {
      return operand;
    }
  }
}

Expression ExpressionParser::filter(Expression operand) {
  return with_arguments(node(Form::filter, expect_name(), std::move(operand)));
}

Expression ExpressionParser::call(Expression callee) {
  const Token start{Type::symbol, callee.offset, "("};
  return with_arguments(node(Form::call, start, std::move(callee)));
}

Expression ExpressionParser::test(Expression operand) {
  const Token& first = peek();
  const bool negated = accept("not");
  Expression result = node(Form::test, expect_name(), std::move(operand));
  const bool sees_bare_argument =
      peek().type == Type::symbol ? sees({"[", "{"}) : !sees({"else", "or", "and"});
  if (sees_bare_argument) {
    result.labels.emplace_back();
    adopt(result, postfix(primary()));
  } else {
    result = with_arguments(std::move(result));
  }
  if (negated) return node(Form::logical_not, first, std::move(result));
  return result;
}

Expression ExpressionParser::postfix(Expression operand) {
  while (true) {
    if (accept(".")) {
      operand = member(std::move(operand));
    } else if (sees({"["})) {
      operand = subscript(std::move(operand));
    } else if (sees({"("})) {
      operand = call(std::move(operand));
    } else {
      return operand;
    }
  }
}

Expression ExpressionParser::member(Expression object) {
  if (peek().type == Type::integer) {
    Expression result = node(Form::subscript, peek(), std::move(object));
    adopt(result, integer());
    return result;
  }
  const Token& name = expect_name();
  Expression result = node(sees({"("}) ? Form::method : Form::attribute, name, std::move(object));
  result.literal = Value::string(name.spelling);
  return with_arguments(std::move(result));
}

Expression ExpressionParser::subscript(Expression object) {
  Expression result = node(Form::subscript, next(), std::move(object));
  const auto bound = [&] { return sees({":", "]"}) ? literal(result.offset, {}) : expression(); };
  adopt(result, sees({":"}) ? bound() : expressions());
  if (accept(":")) {
    result.form = Form::slice;
    adopt(result, bound());
    adopt(result, accept(":") ? bound() : literal(result.offset, {}));
  }
  expect("]");
  return result;
}

Expression ExpressionParser::with_arguments(Expression target) {
  if (!accept("(")) return target;
  while (!sees({")"})) {
    if (sees({"*", "**"})) {
      target.labels.push_back(next().spelling);
    } else if (sees({"="}, 1)) {
      target.labels.push_back(expect_name().spelling);
      next();
    } else if (target.labels.empty() || target.labels.back().empty()) {
      target.labels.emplace_back();
    } else {
      reject("a named argument");
    }
    adopt(target, expression());
    if (!accept(",")) break;
  }
  expect(")");
  return target;
}

Expression ExpressionParser::primary() {
  const size_t offset = peek().offset;
  if (accept("true") || accept("True")) return literal(offset, Value::boolean(true));
  if (accept("false") || accept("False")) return literal(offset, Value::boolean(false));
  if (accept("none") || accept("None")) return literal(offset, {});
  if (peek().type == Type::name) return {Form::variable, offset, next().spelling};
  if (peek().type == Type::real) return literal(offset, Value::real(parse_real(next().spelling).value()));
  if (peek().type == Type::integer) return integer();
  if (peek().type == Type::string) {
    std::string joined;
    while (peek().type == Type::string) joined += next().spelling;
    return literal(offset, Value::string(joined));
  }
  if (sees({"["})) return collection(Form::list, "]");
  if (sees({"{"})) return collection(Form::dict, "}");
  if (!accept("(")) reject("an expression");
  Expression inner = sees({")"}) ? Expression{Form::tuple, offset} : expressions();
  expect(")");
  return inner;
}

Expression ExpressionParser::collection(Form form, std::string_view close) {
  Expression result{form, next().offset};
  while (!sees({close})) {
    adopt(result, expression());
    if (form == Form::dict) {
      expect(":");
      adopt(result, expression());
    }
    if (!accept(",")) break;
  }
  expect(close);
  return result;
}

Expression ExpressionParser::integer() {
  const std::optional<int64_t> value = parse_integer(peek().spelling, 0);
  if (!value) reject("a number");
  return literal(next().offset, Value::integer(*value));
}

}  // namespace ck::jinja
