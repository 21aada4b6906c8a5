#include "chat/parser.hpp"

#include <utility>

#include "chat/expression_parser.hpp"
#include "chat/limits.hpp"

namespace ck::jinja {

namespace {

using Spellings = ExpressionParser::Spellings;

// What surrounds the tag being read.
struct Context {
  Mentions* mentions;
  bool top_level = false;
  bool in_loop = false;
  bool in_branch = false;
};

void note_reads(const Expression& expression, const Context& context) {
  if (expression.form == Expression::Form::variable) {
    for (const std::string_view implicit : {"self", "caller", "varargs", "kwargs"}) {
      if (expression.name == implicit)
        throw SourceError(expression.offset, fmt::format("'{}' is not supported", implicit));
    }
    context.mentions->try_emplace(expression.name, false);
  }
  for (const Expression& operand : expression.operands) note_reads(operand, context);
}

void note_assignment(const Expression& target, const Context& context) {
  if (target.form == Expression::Form::attribute) return note_reads(target, context);
  if (target.form == Expression::Form::variable)
    context.mentions->try_emplace(target.name, !context.in_branch);
  for (const Expression& part : target.operands) note_assignment(part, context);
}

void check_target(const Expression& target, bool allow_attribute) {
  using enum Expression::Form;
  if (target.form == tuple) {
    for (const Expression& part : target.operands) check_target(part, allow_attribute);
  } else if (target.form == attribute ? !allow_attribute || target.operands[0].form != variable
                                      : target.form != variable) {
    throw SourceError(target.offset, "cannot assign to this");
  }
}

class Parser {
 public:
  explicit Parser(std::span<const Token> tokens) : in_(tokens) {}

  Block run() {
    try {
      return scope({}, {.top_level = true});
    } catch (const SourceError&) {
      throw;
    } catch (const Error& error) {
      throw SourceError(in_.peek().offset, error.what());
    }
  }

 private:
  // Stops at the name of one of the tags `ends`, or without any at the end of the template.
  Block block(Spellings ends, const Context& context) {
    const Nesting nesting(depth_);
    Block result;
    while (in_.peek().type != Token::Type::end) {
      if (!in_.accept("{%")) {
        result.statements.push_back(print(context));
      } else if (in_.sees(ends)) {
        return result;
      } else {
        result.statements.push_back(tag(context));
        in_.expect("%}");
      }
    }
    if (ends.size() > 0) in_.reject(fmt::format("'{}'", *ends.begin()));
    return result;
  }

  // The rest of an opening tag, and the block after it.
  Block body(Spellings ends, const Context& context) {
    in_.accept(":");
    in_.expect("%}");
    return block(ends, context);
  }

  Block scope(Spellings ends, Context context) {
    Mentions mentions;
    context.mentions = &mentions;
    Block result = context.top_level ? block(ends, context) : body(ends, context);
    result.mentions = std::move(mentions);
    return result;
  }

  Expression read(const Context& context, bool allow_conditional = true) {
    Expression result = in_.expressions(allow_conditional);
    note_reads(result, context);
    return result;
  }

  Expression target(bool allow_attribute) {
    Expression result = in_.postfix(in_.primary());
    if (in_.sees({","})) {
      Expression tuple{Expression::Form::tuple, result.offset};
      adopt(tuple, std::move(result));
      while (in_.accept(",")) adopt(tuple, in_.postfix(in_.primary()));
      result = std::move(tuple);
    }
    check_target(result, allow_attribute);
    return result;
  }

  Statement print(const Context& context) {
    const Token& first = in_.next();
    Statement result{Statement::Form::print, first.offset};
    if (first.type == Token::Type::text) {
      result.expressions.push_back(literal(first.offset, Value::string(first.spelling)));
    } else {
      result.expressions.push_back(read(context));
      in_.expect("}}");
    }
    return result;
  }

  Statement tag(const Context& context) {
    const Token& name = in_.expect_name();
    const std::string_view word = name.spelling;
    const auto error = [&](std::string_view cause) {
      return SourceError(name.offset, fmt::format("the tag '{}' {}", word, cause));
    };
    if (word == "if") return branch(name.offset, context);
    if (word == "for") return loop(name.offset, context);
    if (word == "set") return assignment(name.offset, context);
    if (word == "generation") return generation(name.offset);
    if (word == "macro") {
      if (!context.top_level) throw error("is not supported inside a loop, a macro or a block");
      return macro(name.offset, context);
    }
    if (word == "break" || word == "continue") {
      if (!context.in_loop) throw error("is not directly inside a loop");
      return {word == "break" ? Statement::Form::break_loop : Statement::Form::continue_loop, name.offset};
    }
    throw error(word.starts_with("end") || word == "else" || word == "elif" ? "is out of place"
                                                                            : "is not supported");
  }

  Statement branch(size_t offset, Context context) {
    context.in_branch = true;
    Statement result{Statement::Form::branch, offset};
    do {
      result.expressions.push_back(read(context, false));
      result.blocks.push_back(body({"endif", "elif", "else"}, context));
    } while (in_.accept("elif"));
    if (in_.accept("else")) result.blocks.push_back(body({"endif"}, context));
    in_.next();
    return result;
  }

  Statement loop(size_t offset, const Context& context) {
    Statement result{Statement::Form::loop, offset};
    result.expressions.push_back(target(false));
    in_.expect("in");
    result.expressions.push_back(read(context, false));
    result.expressions.push_back(in_.accept("if") ? in_.expression() : literal(offset, Value::boolean(true)));
    if (in_.sees({"recursive"})) fail("recursive loops are not supported");
    result.blocks.push_back(scope({"endfor", "else"}, {.in_loop = true}));
    if (in_.accept("else")) result.blocks.push_back(scope({"endfor"}, {.in_loop = context.in_loop}));
    in_.next();
    return result;
  }

  Statement assignment(size_t offset, const Context& context) {
    Statement result{Statement::Form::assign, offset};
    result.expressions.push_back(target(true));
    if (in_.sees({"|"})) fail("a filter on a 'set' block is not supported");
    if (in_.accept("=")) {
      result.expressions.push_back(read(context));
    } else {
      result.form = Statement::Form::capture;
      result.blocks.push_back(scope({"endset"}, {}));
      in_.next();
    }
    note_assignment(result.expressions[0], context);
    return result;
  }

  Statement generation(size_t offset) {
    Statement result{Statement::Form::generation, offset};
    result.blocks.push_back(scope({"endgeneration"}, {}));
    in_.next();
    return result;
  }

  Statement macro(size_t offset, const Context& context) {
    const auto variable = [&] {
      const Token& name = in_.expect_name();
      return Expression{Expression::Form::variable, name.offset, name.spelling};
    };
    Statement result{Statement::Form::macro, offset};
    result.expressions.push_back(variable());
    note_assignment(result.expressions[0], context);
    in_.expect("(");
    while (!in_.accept(")")) {
      if (result.expressions.size() > 1) in_.expect(",");
      result.expressions.push_back(variable());
      const Value missing =
          Value::undefined(fmt::format("the argument '{}' is missing", result.expressions.back().name));
      result.expressions.push_back(in_.accept("=") ? in_.expression() : literal(offset, missing));
    }
    result.blocks.push_back(scope({"endmacro"}, {}));
    in_.next();
    return result;
  }

  ExpressionParser in_;
  int depth_ = 0;
};

}  // namespace

Block parse(std::string_view source) { return Parser(tokenize(source)).run(); }

}  // namespace ck::jinja
