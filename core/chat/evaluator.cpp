#include "chat/evaluator.hpp"

#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/operators.hpp"
#include "chat/serialize.hpp"

namespace ck::jinja {

namespace {

using Form = Expression::Form;

// The template, one round of a loop, a macro call, or the inside of a `set` or `generation` block.
struct Scope {
  const Scope* parent;
  const Block* block;
  Variables variables;
};

enum class Flow { next, break_loop, continue_loop };

class Evaluator {
 public:
  Evaluator(const Block& root, const Variables& globals, std::time_t now)
      : globals_(globals), now_(now), root_{nullptr, &root} {}

  Text run() {
    Text out;
    run(*root_.block, root_, out);
    return out;
  }

 private:
  Flow run(const Block& block, Scope& scope, Text& out) {
    for (const Statement& statement : block.statements) {
      const Flow flow = at_offset(statement.offset, [&] {
        const Nesting nesting(depth_);
        spend(1);
        return execute(statement, scope, out);
      });
      if (flow != Flow::next) return flow;
    }
    return Flow::next;
  }

  Flow run_in_new_scope(const Block& block, const Scope& parent, Text& out) {
    Scope scope{&parent, &block};
    return run(block, scope, out);
  }

  Flow execute(const Statement& statement, Scope& scope, Text& out) {
    using enum Statement::Form;
    const std::vector<Expression>& parts = statement.expressions;
    switch (statement.form) {
      case print:
        out.append(to_string(evaluate(parts[0], scope)).text());
        break;
      case branch:
        return run_branch(statement, scope, out);
      case loop:
        return run_loop(statement, scope, out);
      case assign:
        store(parts[0], evaluate(parts[1], scope), scope);
        break;
      case capture: {
        Text captured;
        run_in_new_scope(statement.blocks[0], scope, captured);
        store(parts[0], Value::string(std::move(captured)), scope);
        break;
      }
      case macro:
        store(parts[0], Value::macro(statement), scope);
        break;
      case generation:
        return run_in_new_scope(statement.blocks[0], scope, out);
      case break_loop:
        return Flow::break_loop;
      case continue_loop:
        return Flow::continue_loop;
    }
    return Flow::next;
  }

  Flow run_branch(const Statement& branch, Scope& scope, Text& out) {
    for (size_t i = 0; i < branch.blocks.size(); ++i) {
      const bool is_else = i == branch.expressions.size();
      if (is_else || evaluate(branch.expressions[i], scope).truthy())
        return run(branch.blocks[i], scope, out);
    }
    return Flow::next;
  }

  Flow run_loop(const Statement& statement, const Scope& scope, Text& out) {
    const Expression& target = statement.expressions[0];
    const Expression& condition = statement.expressions[2];
    Loop loop(evaluate(statement.expressions[1], scope).iterate(), [&](const Value& item) {
      Scope trial{&scope, nullptr};
      if (condition.form != Expression::Form::literal) store(target, item, trial);
      return evaluate(condition, trial).truthy();
    });
    // Jinja runs `else` unless some round reaches the end of the body.
    bool finished_a_round = false;
    while (loop.advance()) {
      Scope round{&scope, &statement.blocks[0], {{"loop", Value::loop(loop)}}};
      store(target, loop.current(), round);
      const Flow flow = run(*round.block, round, out);
      if (flow == Flow::break_loop) break;
      finished_a_round |= flow == Flow::next;
    }
    if (finished_a_round || statement.blocks.size() == 1) return Flow::next;
    return run_in_new_scope(statement.blocks[1], scope, out);
  }

  void store(const Expression& target, const Value& value, Scope& scope) {
    spend(1);
    if (target.form == Expression::Form::variable) {
      scope.variables[target.name] = value;
    } else if (target.form == Expression::Form::attribute) {
      evaluate(target.operands[0], scope).set_attribute(target.literal, value);
    } else {
      const Values items = value.iterate();
      if (items.size() != target.operands.size())
        fail("expected {} values to unpack, found {}", target.operands.size(), items.size());
      for (size_t i = 0; i < items.size(); ++i) store(target.operands[i], items[i], scope);
    }
  }

  Value look_up(std::string_view name, const Scope& innermost) const {
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->parent) {
      spend(1);
      if (const auto found = scope->variables.find(name); found != scope->variables.end())
        return found->second;
    }
    if (!hides_global(name, innermost)) {
      if (const auto found = globals_.find(name); found != globals_.end()) return found->second;
      if (is_function(name)) return Value::function(name);
    }
    return Value::undefined(fmt::format("'{}' is undefined", name));
  }

  // The outermost scope that mentions the name decides.
  static bool hides_global(std::string_view name, const Scope& innermost) {
    bool hidden = false;
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->parent) {
      if (scope->block == nullptr) continue;
      const Mentions& mentions = scope->block->mentions;
      if (const auto found = mentions.find(name); found != mentions.end()) hidden = found->second;
    }
    return hidden;
  }

  Value evaluate(const Expression& expression, const Scope& scope) {
    return at_offset(expression.offset, [&] {
      const Nesting nesting(depth_);
      spend(1);
      return compute(expression, scope);
    });
  }

  Value compute(const Expression& expression, const Scope& scope) {
    using enum Expression::Form;
    const auto operand = [&](size_t i) { return evaluate(expression.operands[i], scope); };
    switch (expression.form) {
      case literal:
        return expression.literal;
      case fraction:
        fail("floating-point numbers are not supported");
      case variable:
        return look_up(expression.name, scope);
      case comparison:
        return Value::boolean(compare_chain(expression, scope));
      case logical_not:
        return Value::boolean(!operand(0).truthy());
      case logical_and:
      case logical_or: {
        const Value left = operand(0);
        return left.truthy() == (expression.form == logical_or) ? left : operand(1);
      }
      case conditional:
        return operand(operand(1).truthy() ? 0 : 2);
      default: {
        Values values;
        values.reserve(expression.operands.size());
        for (const Expression& each : expression.operands) values.push_back(evaluate(each, scope));
        return combine(expression, std::move(values));
      }
    }
  }

  bool compare_chain(const Expression& chain, const Scope& scope) {
    Value left = evaluate(chain.operands[0], scope);
    for (size_t i = 0; i < chain.labels.size(); ++i) {
      Value right = evaluate(chain.operands[i + 1], scope);
      if (!compare(chain.labels[i], left, right)) return false;
      left = std::move(right);
    }
    return true;
  }

  // The forms that need all of their operands.
  Value combine(const Expression& expression, Values values) {
    switch (expression.form) {
      case Form::list:
        return Value::sequence(Kind::list, std::move(values));
      case Form::tuple:
        return Value::sequence(Kind::tuple, std::move(values));
      case Form::dict:
        return make_dict(values);
      case Form::attribute:
        return attribute(values[0], expression.literal);
      case Form::subscript:
        return subscript(values[0], values[1]);
      case Form::slice:
        return slice(values[0], values[1], values[2], values[3]);
      case Form::arithmetic:
        return calculate(expression.name, values[0], values[1]);
      case Form::method:
        return call_method(values[0], expression.name, arguments_of(expression, values));
      case Form::filter:
        return apply_filter(expression.name, values[0], arguments_of(expression, values));
      case Form::test:
        return Value::boolean(apply_test(expression.name, values[0], arguments_of(expression, values)));
      default:
        return call(values[0], arguments_of(expression, values));
    }
  }

  static Value make_dict(const Values& alternating) {
    Values keys;
    Values items;
    for (size_t i = 0; i < alternating.size(); ++i) (i % 2 == 0 ? keys : items).push_back(alternating[i]);
    return Value::mapping(Kind::dict, keys, items);
  }

  static Arguments arguments_of(const Expression& call, const Values& operands) {
    const auto first_named = operands.end() - std::ssize(call.labels);
    Arguments result{.positional = {operands.begin() + 1, first_named},
                     .named = {first_named, operands.end()}};
    for (const std::string& label : call.labels) result.names.push_back(Value::string(label));
    return result;
  }

  Value call(const Value& callee, const Arguments& arguments) {
    if (callee.is(Kind::function)) return call_function(callee.function_name(), arguments, now_);
    if (!callee.is(Kind::macro)) callee.reject("a macro or a function");
    return call_macro(callee.macro_definition(), arguments);
  }

  Value call_macro(const Statement& macro, const Arguments& arguments) {
    std::vector<std::string_view> names;
    for (size_t i = 1; i < macro.expressions.size(); i += 2) names.emplace_back(macro.expressions[i].name);
    const std::vector<const Value*> given = arguments.match(names);
    Scope scope{&root_, &macro.blocks[0]};
    // A default sees every parameter, later ones too.
    for (size_t i = 0; i < names.size(); ++i) {
      scope.variables[names[i]] =
          given[i] != nullptr ? *given[i] : Value::undefined("an argument is missing");
    }
    for (size_t i = 0; i < names.size(); ++i) {
      if (given[i] == nullptr) scope.variables[names[i]] = evaluate(macro.expressions[2 * i + 2], scope);
    }
    Text out;
    run(*scope.block, scope, out);
    return Value::string(std::move(out));
  }

  const Variables& globals_;
  std::time_t now_;
  Scope root_;
  int depth_ = 0;
};

}  // namespace

Text render(const Block& root, const Variables& globals, std::time_t now) {
  return Evaluator(root, globals, now).run();
}

}  // namespace ck::jinja
