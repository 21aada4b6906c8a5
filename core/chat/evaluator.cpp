#include "chat/evaluator.hpp"

#include "chat/attributes.hpp"
#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/numbers.hpp"
#include "chat/objects.hpp"
#include "chat/operators.hpp"
#include "chat/scope.hpp"
#include "chat/serialize.hpp"

namespace ck::jinja {

namespace {

using Form = Expression::Form;

enum class Flow { next, break_loop, continue_loop };

class Evaluator {
 public:
  Evaluator(const Block& root, Variables globals, std::time_t now)
      : globals_(std::move(globals)), root_(nullptr, &root) {
    globals_.merge(global_functions(now));
  }

  Text run() {
    Text out;
    run(*root_.block, root_, out);
    return out;
  }

 private:
  Flow run(const Block& block, Scope& scope, Text& out) {
    for (const Statement& statement : block.statements) {
      const Flow flow = at_offset(statement.offset, [&] {
        const Nesting nesting(depth_reached);
        spend(1);
        return execute(statement, scope, out);
      });
      if (flow != Flow::next) return flow;
    }
    return Flow::next;
  }

  Flow run_in_new_scope(const Block& block, const Scope& parent, Text& out) {
    Scope scope(&parent, &block);
    return run(block, scope, out);
  }

  Flow execute(const Statement& statement, Scope& scope, Text& out) {
    using enum Statement::Form;
    const std::vector<Expression>& parts = statement.expressions;
    switch (statement.form) {
      case print:
        for (const Expression& part : parts) out.append(to_string(evaluate(part, scope)).text());
        break;
      case branch:
        return run_branch(statement, scope, out);
      case loop:
        return run_loop(statement, evaluate(parts[1], scope), 0, scope, out);
      case assign:
        store(parts[0], evaluate(parts[1], scope), scope);
        break;
      case capture:
        return run_capture(statement, scope, out);
      case macro:
        store(parts[0], define_macro(statement, scope), scope);
        break;
      case Statement::Form::call:
        out.append(to_string(evaluate_call(parts[0], scope, define_macro(statement, scope))).text());
        break;
      case with: {
        Scope inner(&scope, &statement.blocks[0]);
        for (size_t i = 0; i < parts.size(); i += 2) store(parts[i], evaluate(parts[i + 1], scope), inner);
        return run(*inner.block, inner, out);
      }
      case detached:
        return run_in_new_scope(statement.blocks[0], root_, out);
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

  Flow run_capture(const Statement& statement, Scope& scope, Text& out) {
    Scope inner(&scope, &statement.blocks[0]);
    Text captured;
    if (const Flow flow = run(*inner.block, inner, captured); flow != Flow::next) return flow;
    inner.variables[captured_text] = Value::string(std::move(captured));
    const Value result = evaluate(statement.expressions[0], inner);
    if (statement.expressions.size() > 1) {
      store(statement.expressions[1], result, scope);
    } else {
      out.append(result.text());
    }
    return Flow::next;
  }

  // The items that pass a loop's `if`.
  Reader accepted_items(const Statement& loop, const Value& items, const Scope& scope) {
    const Expression& condition = loop.expressions[2];
    if (condition.form == Form::literal && condition.literal.truthy()) return items.reader();
    return [&, read = items.reader()]() -> std::optional<Value> {
      while (std::optional<Value> item = read()) {
        Scope trial(&scope, nullptr);
        store(loop.expressions[0], *item, trial);
        if (evaluate(condition, trial).truthy()) return item;
      }
      return std::nullopt;
    };
  }

  Flow run_loop(const Statement& statement, const Value& items, int64_t depth, const Scope& scope,
                Text& out) {
    Loop::Recursion recursion;
    if (statement.expressions[3].literal.truthy()) {
      recursion = [&](const Value& inner_items) {
        Text text;
        run_loop(statement, inner_items, depth + 1, scope, text);
        return Value::string(std::move(text));
      };
    }
    Loop& loop = Heap::make<Loop>(accepted_items(statement, items, scope), depth, std::move(recursion));
    // Jinja runs `else` unless some round reaches the end of the body.
    bool finished_a_round = false;
    while (loop.advance()) {
      Scope round(&scope, &statement.blocks[0]);
      round.variables.emplace("loop", Value(Kind::loop, loop));
      store(statement.expressions[0], loop.current(), round);
      const Flow flow = run(*round.block, round, out);
      if (flow == Flow::break_loop) break;
      finished_a_round |= flow == Flow::next;
    }
    loop.finish();
    if (finished_a_round || statement.blocks.size() == 1) return Flow::next;
    return run_in_new_scope(statement.blocks[1], scope, out);
  }

  Value define_macro(const Statement& definition, Scope& scope) {
    return scope.define(definition, [this, &definition](Scope& inner, const std::vector<size_t>& omitted) {
      // A default sees every parameter, later ones too.
      for (const size_t place : omitted)
        store(definition.expressions[place], evaluate(definition.expressions[place + 1], inner), inner);
      Text text;
      run(*inner.block, inner, text);
      return Value::string(std::move(text));
    });
  }

  void store(const Expression& target, const Value& value, Scope& scope) {
    spend(1);
    if (target.form == Expression::Form::variable) {
      scope.variables[target.name] = value;
    } else if (target.form == Expression::Form::attribute) {
      const Value holder = evaluate(target.operands[0], scope);
      if (!holder.is(Kind::name_space)) holder.reject("a namespace");
      static_cast<Namespace&>(holder.object()).set(target.literal, value);
    } else {
      const Values items = value.iterate();
      if (items.size() != target.operands.size())
        fail("expected {} values to unpack, found {}", target.operands.size(), items.size());
      for (size_t i = 0; i < items.size(); ++i) store(target.operands[i], items[i], scope);
    }
  }

  Value evaluate(const Expression& expression, const Scope& scope) {
    return at_offset(expression.offset, [&] {
      const Nesting nesting(depth_reached);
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
      case variable:
        return scope.look_up(expression.name, globals_);
      case Form::call:
      case method:
      case filter:
      case test:
        return evaluate_call(expression, scope);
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
  static Value combine(const Expression& expression, Values values) {
    switch (expression.form) {
      case Form::list:
        return Value::list(std::move(values));
      case Form::tuple:
        return Value::tuple(std::move(values));
      case Form::dict:
        return make_dict(values);
      case Form::attribute:
        return attribute(values[0], expression.literal);
      case Form::subscript:
        return subscript(values[0], values[1]);
      case Form::slice:
        return slice(values[0], values[1], values[2], values[3]);
      case Form::sign:
        if (!values[0].is_number()) values[0].reject("a number");
        return expression.name == "-" ? negate(values[0]) : calculate("*", values[0], Value::integer(1));
      default:
        return calculate(expression.name, values[0], values[1]);
    }
  }

  static Value make_dict(const Values& alternating) {
    Values keys;
    Values items;
    for (size_t i = 0; i < alternating.size(); ++i) (i % 2 == 0 ? keys : items).push_back(alternating[i]);
    return Value::dict(keys, items);
  }

  Arguments evaluate_arguments(const Expression& expression, const Scope& scope) {
    Arguments arguments;
    for (size_t i = 0; i < expression.labels.size(); ++i) {
      const std::string& label = expression.labels[i];
      Value value = evaluate(expression.operands[i + 1], scope);
      if (label.empty()) {
        arguments.positional.push_back(std::move(value));
      } else if (label == "*") {
        for (const Value& item : value.iterate()) push(arguments.positional, item);
      } else if (label == "**") {
        for (const Value& pair : key_value_pairs(value)) {
          if (!pair.items()[0].is(Kind::string)) pair.items()[0].reject("a string as an argument's name");
          push(arguments.names, pair.items()[0]);
          push(arguments.named, pair.items()[1]);
        }
      } else {
        arguments.names.push_back(Value::string(label));
        arguments.named.push_back(std::move(value));
      }
    }
    return arguments;
  }

  // `caller` is the body of a `call` tag.
  Value evaluate_call(const Expression& expression, const Scope& scope, const Value& caller = {}) {
    const Value subject = evaluate(expression.operands[0], scope);
    Arguments arguments = evaluate_arguments(expression, scope);
    if (caller.is(Kind::macro)) {
      arguments.names.push_back(Value::string("caller"));
      arguments.named.push_back(caller);
    }
    if (expression.form == Form::method) return call_method(subject, expression.literal, arguments);
    if (expression.form == Form::filter) return apply_filter(expression.name, subject, arguments);
    if (expression.form == Form::test) return Value::boolean(apply_test(expression.name, subject, arguments));
    return call(subject, arguments);
  }

  Heap heap_;
  Variables globals_;
  Scope root_;
};

}  // namespace

Text render(const Block& root, const Variables& globals, std::time_t now) {
  return Evaluator(root, globals, now).run();
}

}  // namespace ck::jinja
