#include "grammar/parser.hpp"

#include <algorithm>
#include <type_traits>
#include <utility>

namespace ck::grammar {
namespace {

/// The root's call is the first, and nothing waits for it.
constexpr int32_t root_call = 0;

template <class T>
void shrink(std::vector<T>& stack, uint32_t height) {
  stack.erase(stack.begin() + height, stack.end());
}

template <class T>
int32_t push(std::vector<T>& stack, const T& entry) {
  stack.push_back(entry);
  return static_cast<int32_t>(stack.size()) - 1;
}

/// Copies entries of a stack, each once, in the order in which they are asked for.
template <class T>
struct Copier {
  int32_t operator()(int32_t index) {
    if (index >= 0 && numbers[index] < 0) numbers[index] = push(to, from[index]);
    return index < 0 ? index : numbers[index];
  }

  const std::vector<T>& from;
  std::vector<T>& to;
  std::vector<int32_t> numbers = std::vector<int32_t>(from.size(), -1);
};

}  // namespace

Parser::Parser(const Grammar& grammar) : grammar_(&grammar), begun_(grammar.definitions.size()) {
  begin(grammar.root, 0);
  position_ = end_step({}).value();
}

std::optional<Parser::Position> Parser::after_byte(const Position& from, uint8_t byte) {
  begin_step(from);
  for (uint32_t i = from.first_reading; i < from.readings; ++i) {
    Reading reading = chart_.readings[i];
    const Definition& rule = (*grammar_)[reading.rule];
    if (auto* text = std::get_if<Text::State>(&reading.state)) {
      act(reading, std::get<Text>(rule).read(*text, byte));
    } else if (auto* integer = std::get_if<Integer::State>(&reading.state)) {
      act(reading, std::get<Integer>(rule).read(*integer, byte));
    } else if (auto* decimal = std::get_if<Decimal::State>(&reading.state)) {
      act(reading, std::get<Decimal>(rule).read(*decimal, byte));
    }
  }
  return end_step(from);
}

std::optional<Parser::Position> Parser::after_text(Position from, std::string_view text) {
  for (const char byte : text) {
    const std::optional<Position> next = after_byte(from, static_cast<uint8_t>(byte));
    if (!next) return std::nullopt;
    from = *next;
  }
  return from;
}

std::optional<Parser::Position> Parser::after_token(const Position& from, TokenId id) {
  begin_step(from);
  for (const Reading& reading : readings(from)) {
    const auto* token = std::get_if<Token>(&(*grammar_)[reading.rule]);
    if (token != nullptr && token->id == id) end(reading.call, 0);
  }
  return end_step(from);
}

Parser::Position Parser::part_of(const Position& from, std::span<const uint32_t> indices) {
  begin_step(from);
  for (const uint32_t index : indices) chart_.readings.push_back(chart_.readings[from.first_reading + index]);
  return top(from.readings);
}

void Parser::begin_step(const Position& from) {
  shrink(chart_.readings, from.readings);
  shrink(chart_.calls, from.calls);
  shrink(chart_.waiters, from.waiters);
  shrink(chart_.keys, from.keys);
  repeated_.clear();
  may_end_ = false;
  ++step_;
  steps_ += from.readings - from.first_reading;
}

std::optional<Parser::Position> Parser::end_step(const Position& from) {
  while (!pending_.empty()) {
    const Frame frame = pending_.back();
    pending_.pop_back();
    proceed(frame);
  }
  if (chart_.readings.size() == from.readings && !may_end_) return std::nullopt;
  return top(from.readings);
}

Parser::Position Parser::top(uint32_t first_reading) const {
  const auto height = [](const auto& stack) { return static_cast<uint32_t>(stack.size()); };
  return {first_reading,          height(chart_.readings), height(chart_.calls),
          height(chart_.waiters), height(chart_.keys),     may_end_};
}

void Parser::act(const Reading& reading, Prospect prospect) {
  if (prospect.goes_on) chart_.readings.push_back(reading);
  if (!prospect.ends) return;
  const auto* text = std::get_if<Text::State>(&reading.state);
  end(reading.call, text != nullptr ? text->hash : 0);
}

void Parser::begin(Rule rule, int32_t levels_around) {
  const Definition& definition = (*grammar_)[rule];
  const auto* sequence = std::get_if<Sequence>(&definition);
  const int32_t call = push(chart_.calls, {none, levels_around + (sequence != nullptr && sequence->nests)});
  begun_[static_cast<size_t>(rule)] = {step_, call, levels_around};
  pending_.push_back({rule, call});
}

void Parser::expect(Rule rule, const Frame& then) {
  const int32_t levels = chart_.calls[then.call].levels;
  steps_ += 2;
  if (!grammar_->fits(rule, levels)) return;
  const Begun& begun = begun_[static_cast<size_t>(rule)];
  if (begun.step != step_ || begun.levels_around != levels) begin(rule, levels);
  Call& call = chart_.calls[begun.call];
  call.waiters = push(chart_.waiters, {then, call.waiters});
  // It may be empty, and has ended already.
  if (call.ended == step_) resume(then, call.hash);
}

void Parser::end(int32_t call, uint64_t hash) {
  if (std::exchange(chart_.calls[call].ended, step_) == step_) return;
  chart_.calls[call].hash = hash;
  may_end_ |= call == root_call;
  for (int32_t i = chart_.calls[call].waiters; i != none; i = chart_.waiters[i].next)
    resume(chart_.waiters[i].frame, hash);
}

void Parser::resume(Frame frame, uint64_t hash) {
  ++steps_;
  frame.hash |= hash;
  pending_.push_back(frame);
}

void Parser::proceed(const Frame& frame) {
  const auto visitor = [&]<class Kind>(const Kind& rule) {
    Frame then = frame;
    ++then.count;
    if constexpr (std::is_same_v<Kind, Token>) {
      chart_.readings.push_back({frame.rule, frame.call, std::monostate()});
    } else if constexpr (std::is_same_v<Kind, Sequence>) {
      if (frame.count == std::ssize(rule.parts)) return end(frame.call, frame.hash);
      expect(rule.parts[frame.count], then);
    } else if constexpr (std::is_same_v<Kind, Choice>) {
      if (frame.count > 0) return end(frame.call, 0);
      for (const Rule alternative : rule.alternatives) expect(alternative, then);
    } else if constexpr (std::is_same_v<Kind, Repeat> || std::is_same_v<Kind, Members>) {
      proceed(rule, frame);
    } else {
      typename Kind::State state;
      const Prospect prospect = rule.start(state);
      act({frame.rule, frame.call, state}, prospect);
    }
  };
  std::visit(visitor, (*grammar_)[frame.rule]);
}

void Parser::proceed(const Repeat& repeat, Frame frame) {
  // Past all that depends on the count, it stands still, so that states repeat.
  if (repeat.max == unbounded)
    frame.count = std::min(frame.count, std::max(repeat.min, static_cast<int32_t>(repeat.first.size())));
  // A text may be cut into repetitions in many ways, and a repetition may be empty. An array has neither.
  if (repeat.first.empty()) {
    steps_ += std::ssize(repeated_);
    if (std::ranges::find(repeated_, frame) != repeated_.end()) return;
    repeated_.push_back(frame);
  }
  if (frame.count >= repeat.min) end(frame.call, 0);
  if (frame.count >= repeat.max) return;
  const Rule next = repeat.at(frame.count++);
  expect(next, frame);
}

void Parser::proceed(const Members& members, Frame frame) {
  const Stage stage = std::exchange(frame.stage, Stage::after_member);
  if (stage == Stage::after_separator) {
    offer_members(members, frame, false);
  } else if (stage == Stage::after_key) {
    const uint64_t hash = std::exchange(frame.hash, 0);
    if (std::ranges::binary_search(members.reserved, hash)) return;
    for (int32_t i = frame.keys; i != none; i = chart_.keys[i].next, ++steps_) {
      if (chart_.keys[i].value == hash) return;
    }
    frame.keys = add_key(hash, frame.keys);
    expect(members.others[frame.other].value, frame);
  } else {
    if (frame.required == std::ssize(members.required) && frame.count >= members.min) end(frame.call, 0);
    if (!offer_members(members, frame, true)) return;
    frame.stage = Stage::after_separator;
    expect(frame.count == 0 ? members.before_first : members.before_later, frame);
  }
}

/// Expects each member that may come next. With `only_look`, says whether there is one.
bool Parser::offer_members(const Members& members, const Frame& frame, bool only_look) {
  Frame then = frame;
  ++then.count;
  const int64_t owed = std::ssize(members.required) - frame.required;
  if (owed > 0) {
    if (only_look) return true;
    Frame after_required = then;
    ++after_required.required;
    expect(members.required[frame.required], after_required);
  }
  if (frame.count + owed >= members.max) return false;
  const int32_t levels = chart_.calls[frame.call].levels;
  for (int32_t i = 0; owed == 0 && i < std::ssize(members.others); ++i) {
    const auto [key, value] = members.others[i];
    if (!grammar_->fits(key, levels) || !grammar_->fits(value, levels)) continue;
    if (only_look) return true;
    Frame after_key = then;
    after_key.stage = Stage::after_key;
    after_key.other = i;
    expect(key, after_key);
  }
  taken_.assign(members.optional.size(), false);
  for (int32_t i = frame.keys; i != none; i = chart_.keys[i].next, ++steps_) {
    if (chart_.keys[i].value < taken_.size()) taken_[chart_.keys[i].value] = true;
  }
  for (size_t i = 0; i < taken_.size(); ++i, ++steps_) {
    if (taken_[i] || !grammar_->fits(members.optional[i], levels)) continue;
    if (only_look) return true;
    then.keys = add_key(i, frame.keys);
    expect(members.optional[i], then);
  }
  return false;
}

int32_t Parser::add_key(uint64_t value, int32_t next) { return push(chart_.keys, {value, next}); }

// The order of the copy depends on the structure alone, so equal states give equal charts.
Parser::Chart Parser::needed_at(const Position& at) const {
  Chart chart;
  Copier<Call> call{chart_.calls, chart.calls};
  Copier<Waiter> waiter{chart_.waiters, chart.waiters};
  Copier<Key> key{chart_.keys, chart.keys};
  call(root_call);
  // Each reading can be finished by itself, so dropping some makes nothing wrong.
  for (const Reading& reading : readings(at).first(std::min(readings(at).size(), max_readings)))
    chart.readings.push_back({reading.rule, call(reading.call), reading.state});
  for (size_t i = 0, w = 0; i < chart.calls.size(); ++i) {
    chart.calls[i].waiters = waiter(chart.calls[i].waiters);
    for (; w < chart.waiters.size(); ++w) {
      Waiter copy = chart.waiters[w];
      copy.frame.call = call(copy.frame.call);
      copy.frame.keys = key(copy.frame.keys);
      copy.next = waiter(copy.next);
      chart.waiters[w] = copy;
    }
  }
  for (size_t i = 0; i < chart.keys.size(); ++i) {  // NOLINT(modernize-loop-convert): the list grows.
    const int32_t next = key(chart.keys[i].next);
    chart.keys[i].next = next;
  }
  return chart;
}

bool Parser::keep(const Position& at) {
  Chart chart = needed_at(at);
  const bool may_end = at.may_end;
  begin_step(position_);
  const bool same = may_end == position_.may_end && chart == chart_;
  chart_ = std::move(chart);
  may_end_ = may_end;
  position_ = top(0);
  return !same;
}

}  // namespace ck::grammar
