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
  bool in_loop = false;
  bool in_branch = false;
};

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
      return scope({}, {});
    } catch (const SourceError&) {
      throw;
    } catch (const Error& error) {
      throw SourceError(in_.peek().offset, error.what());
    }
  }

 private:
  void note_reads(const Expression& expression, const Context& context) {
    if (expression.form == Expression::Form::variable) {
      if (expression.name == "self") throw SourceError(expression.offset, "'self' is not supported");
      implicit_.caller |= expression.name == "caller";
      implicit_.varargs |= expression.name == "varargs";
      implicit_.kwargs |= expression.name == "kwargs";
      context.mentions->try_emplace(expression.name, false);
    }
    for (const Expression& operand : expression.operands) note_reads(operand, context);
  }

  void note_assignment(const Expression& place, const Context& context) {
    if (place.form == Expression::Form::attribute) return note_reads(place, context);
    if (place.form == Expression::Form::variable)
      context.mentions->try_emplace(place.name, !context.in_branch);
    for (const Expression& part : place.operands) note_assignment(part, context);
  }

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
    Block result = ends.size() == 0 ? block(ends, context) : body(ends, context);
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
    if (word == "macro") return macro(name.offset, context);
    if (word == "call") return call_block(name.offset, context);
    if (word == "filter") return filter_block(name.offset, context);
    if (word == "with") return with(name.offset, context);
    if (word == "print") return print_tag(name.offset, context);
    if (word == "block") return named_block(name.offset);
    if (word == "generation") return with_body({Statement::Form::with, name.offset}, "endgeneration", false);
    if (word == "autoescape") {
      if (!in_.accept("false") && !in_.accept("False")) throw error("is not supported, unless it is false");
      return with_body({Statement::Form::with, name.offset}, "endautoescape", context.in_loop);
    }
    if (word == "break" || word == "continue") {
      if (!context.in_loop) throw error("is not directly inside a loop");
      return {word == "break" ? Statement::Form::break_loop : Statement::Form::continue_loop, name.offset};
    }
    if (word == "include" || word == "import" || word == "from" || word == "extends")
      throw error("needs other templates, and a chat template has none");
    throw error(word.starts_with("end") || word == "else" || word == "elif" ? "is out of place"
                                                                            : "is unknown");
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
    const bool recursive = in_.accept("recursive");
    result.expressions.push_back(literal(offset, Value::boolean(recursive)));
    // The condition has a scope of its own.
    Mentions of_condition;
    note_reads(result.expressions[2], {&of_condition});
    result.blocks.push_back(scope({"endfor", "else"}, {.in_loop = true}));
    if (in_.accept("else"))
      result.blocks.push_back(scope({"endfor"}, {.in_loop = context.in_loop && !recursive}));
    in_.next();
    return result;
  }

  // Adds the block up to the tag `end`, as a scope.
  Statement with_body(Statement statement, std::string_view end, bool in_loop) {
    statement.blocks.push_back(scope({end}, {.in_loop = in_loop}));
    in_.next();
    return statement;
  }

  Statement capture(size_t offset, bool starts_with_filter, const Context& context) {
    Expression text{Expression::Form::variable, offset, std::string(captured_text)};
    if (starts_with_filter) text = in_.filter(std::move(text));
    while (in_.accept("|")) text = in_.filter(std::move(text));
    note_reads(text, context);
    Statement result{Statement::Form::capture, offset};
    result.expressions.push_back(std::move(text));
    return result;
  }

  Statement assignment(size_t offset, const Context& context) {
    Expression place = target(true);
    if (in_.accept("=")) {
      Expression value = read(context);
      note_assignment(place, context);
      Statement result{Statement::Form::assign, offset};
      result.expressions.push_back(std::move(place));
      result.expressions.push_back(std::move(value));
      return result;
    }
    Statement result = with_body(capture(offset, false, context), "endset", context.in_loop);
    note_assignment(place, context);
    result.expressions.push_back(std::move(place));
    return result;
  }

  Statement filter_block(size_t offset, const Context& context) {
    return with_body(capture(offset, true, context), "endfilter", context.in_loop);
  }

  Statement with(size_t offset, const Context& context) {
    Statement result{Statement::Form::with, offset};
    while (!in_.sees({"%}"})) {
      if (!result.expressions.empty()) in_.expect(",");
      result.expressions.push_back(target(false));
      in_.expect("=");
      note_reads(result.expressions.emplace_back(in_.expression()), context);
    }
    return with_body(std::move(result), "endwith", context.in_loop);
  }

  Statement print_tag(size_t offset, const Context& context) {
    Statement result{Statement::Form::print, offset};
    while (!in_.sees({"%}"})) {
      if (!result.expressions.empty()) in_.expect(",");
      note_reads(result.expressions.emplace_back(in_.expression()), context);
    }
    return result;
  }

  // No template can extend this one, so a block is simply rendered where it stands.
  Statement named_block(size_t offset) {
    const Token& name = in_.expect_name();
    const Statement::Form form = in_.accept("scoped") ? Statement::Form::with : Statement::Form::detached;
    Statement result = with_body({form, offset}, "endblock", false);
    in_.accept(name.spelling);
    return result;
  }

  Expression variable() {
    const Token& name = in_.expect_name();
    return {Expression::Form::variable, name.offset, name.spelling};
  }

  // After the opening bracket.
  void read_parameters(Statement& statement) {
    while (!in_.accept(")")) {
      if (statement.expressions.size() > 1) in_.expect(",");
      statement.expressions.push_back(variable());
      const Value missing =
          Value::undefined(fmt::format("the argument '{}' is missing", statement.expressions.back().name));
      statement.expressions.push_back(in_.accept("=") ? in_.expression()
                                                      : literal(statement.offset, missing));
    }
  }

  // What a macro within another reads counts for both.
  Statement with_macro_body(Statement statement, std::string_view end) {
    const Implicit outer = std::exchange(implicit_, {});
    Statement result = with_body(std::move(statement), end, false);
    result.implicit = implicit_;
    implicit_ = {outer.caller || implicit_.caller, outer.varargs || implicit_.varargs,
                 outer.kwargs || implicit_.kwargs};
    return result;
  }

  Statement macro(size_t offset, const Context& context) {
    Statement result{Statement::Form::macro, offset};
    note_assignment(result.expressions.emplace_back(variable()), context);
    in_.expect("(");
    read_parameters(result);
    return with_macro_body(std::move(result), "endmacro");
  }

  Statement call_block(size_t offset, const Context& context) {
    Statement result{Statement::Form::call, offset};
    result.expressions.emplace_back();
    if (in_.accept("(")) read_parameters(result);
    const Expression& callee = result.expressions[0] = read(context);
    if (callee.form != Expression::Form::call && callee.form != Expression::Form::method)
      throw SourceError(callee.offset, "expected a call");
    return with_macro_body(std::move(result), "endcall");
  }

  ExpressionParser in_;
  int depth_ = 0;
  /// What has been read since the innermost macro began.
  Implicit implicit_;
};

}  // namespace

Block parse(std::string_view source) { return Parser(tokenize(source)).run(); }

}  // namespace ck::jinja
