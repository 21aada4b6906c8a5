#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "grammar/rules.hpp"

namespace ck::grammar {

/// Follows all readings of a text at once, as Earley's parser does: a rule that several others expect at one
/// place is read once for them all. A rule is begun only if it can be finished, so no reading is a dead end.
///
/// What a step adds lies on stacks. So to try another byte, step again from an earlier Position.
class Parser {
 public:
  /// A lexeme or a Token, that waits for input.
  struct Reading {
    Rule rule;
    int32_t call;
    std::variant<Text::State, Integer::State, Decimal::State, std::monostate> state;

    bool operator==(const Reading&) const = default;
  };

  /// It is valid until a step is taken from an earlier one.
  struct Position {
    uint32_t first_reading = 0;
    uint32_t readings = 0, calls = 0, waiters = 0, keys = 0;  ///< The heights of the stacks.
    bool may_end = false;
  };

  explicit Parser(const Grammar& grammar);

  /// After the text that was kept.
  const Position& position() const { return position_; }
  std::span<const Reading> readings(const Position& at) const {
    return std::span(chart_.readings).subspan(at.first_reading, at.readings - at.first_reading);
  }

  /// These give nothing if the input may not come there.
  std::optional<Position> after_byte(const Position& from, uint8_t byte);
  std::optional<Position> after_text(Position from, std::string_view text);
  std::optional<Position> after_token(const Position& from, TokenId id);
  /// With only the readings of these indices.
  Position part_of(const Position& from, std::span<const uint32_t> indices);

  /// Moves there for good, and frees all that is no longer needed. Returns false if the parser is as it was.
  bool keep(const Position& at);
  /// Counts the work so far.
  int64_t steps() const { return steps_; }

 private:
  static constexpr int32_t none = -1;

  enum class Stage : uint8_t { after_member, after_separator, after_key };
  /// How far a rule that is made of others has come.
  struct Frame {
    Rule rule;
    int32_t call;
    int32_t count = 0;  ///< Of the parts that are done.
    uint64_t hash = 0;  ///< Of a hashed Text among them, or 0.
    // Of Members:
    Stage stage = Stage::after_member;
    int32_t required = 0;  ///< How many are done.
    int32_t other = 0;     ///< Whose key is being read.
    int32_t keys = none;

    bool operator==(const Frame&) const = default;
  };
  /// A rule that was begun at some place.
  struct Call {
    int32_t waiters;
    int32_t levels;     ///< The arrays and objects around its parts.
    int64_t ended = 0;  ///< The last step in which it ended.
    uint64_t hash = 0;  ///< With which it ended.

    bool operator==(const Call& other) const { return waiters == other.waiters && levels == other.levels; }
  };
  /// A list of what goes on when a call ends.
  struct Waiter {
    Frame frame;
    int32_t next;

    bool operator==(const Waiter&) const = default;
  };
  /// A list of the members that are taken: the index of an optional one, or the hash of another's key.
  struct Key {
    uint64_t value;
    int32_t next;

    bool operator==(const Key&) const = default;
  };
  struct Chart {
    std::vector<Reading> readings;
    std::vector<Call> calls;
    std::vector<Waiter> waiters;
    std::vector<Key> keys;

    bool operator==(const Chart&) const = default;
  };
  struct Begun {
    int64_t step = 0;
    int32_t call = 0, levels_around = 0;
  };

  void begin_step(const Position& from);
  std::optional<Position> end_step(const Position& from);
  Position top(uint32_t first_reading) const;
  void act(const Reading& reading, Prospect prospect);
  void begin(Rule rule, int32_t levels_around);
  void expect(Rule rule, const Frame& then);
  void end(int32_t call, uint64_t hash);
  void resume(Frame frame, uint64_t hash);
  void proceed(const Frame& frame);
  void proceed(const Repeat& repeat, Frame frame);
  void proceed(const Members& members, Frame frame);
  bool offer_members(const Members& members, const Frame& frame, bool only_look);
  int32_t add_key(uint64_t value, int32_t next);
  Chart needed_at(const Position& at) const;

  const Grammar* grammar_;
  Chart chart_;
  Position position_;
  int64_t steps_ = 0;

  // Of the present step.
  int64_t step_ = 1;
  bool may_end_ = false;
  std::vector<Begun> begun_;  ///< By rule.
  std::vector<Frame> pending_, repeated_;
  std::vector<bool> taken_;
};

}  // namespace ck::grammar
