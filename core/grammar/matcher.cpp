// A mask comes from a walk through the tries of tokens, which leaves a subtree when the parser refuses its
// byte. Within a string or free text nearly all tokens would be walked. There, a table gives the plain ones.
#include "grammar/matcher.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "grammar/cost_tables.hpp"
#include "grammar/parser.hpp"
#include "grammar/token_index.hpp"

namespace ck::grammar {
namespace {

/// Past this, a walk is quicker than trying each token that leaves a text.
constexpr size_t max_leaving = 512;
constexpr float forbidden = -std::numeric_limits<float>::infinity();

/// For each token, all bits or none.
using Flags = std::vector<int8_t>;
constexpr int8_t allowed = -1;

// These two work on copies of whole blocks, which compilers vectorise at any level.
void allow_within(const Costs& costs, uint16_t room, Flags& flags) {
  for (size_t first = 0; first < flags.size(); first += token_block) {
    std::array<int8_t, token_block> block;
    std::memcpy(block.data(), &flags[first], sizeof block);
    const uint16_t* cost = &costs[first];
    for (size_t i = 0; i < token_block; ++i) block[i] = static_cast<int8_t>(block[i] | -(cost[i] <= room));
    std::memcpy(&flags[first], block.data(), sizeof block);
  }
}

void forbid_others(const Flags& flags, std::span<float> logits) {
  size_t first = 0;
  for (; first + token_block <= std::min(flags.size(), logits.size()); first += token_block) {
    std::array<int8_t, token_block> block;
    std::memcpy(block.data(), &flags[first], sizeof block);
    float* row = &logits[first];
    for (size_t i = 0; i < token_block; ++i) {
      row[i] = std::bit_cast<float>((std::bit_cast<int32_t>(row[i]) & block[i]) |
                                    (std::bit_cast<int32_t>(forbidden) & ~block[i]));
    }
  }
  for (size_t id = first; id < logits.size(); ++id) {
    if (id >= flags.size() || flags[id] != allowed) logits[id] = forbidden;
  }
}

bool is_among(std::span<const TokenId> ids, TokenId id) { return std::ranges::find(ids, id) != ids.end(); }

}  // namespace

struct Matcher::State {
  State(std::shared_ptr<const Grammar> rules, const TokenIndex& tokens, MatchOptions options)
      : grammar(std::move(rules)),
        index(&tokens),
        spellings(options.starts_text && tokens.first ? &*tokens.first : &tokens.later),
        stop_tokens(std::move(options.stop_tokens)),
        parser(*grammar) {}

  int64_t steps() const { return parser.steps() + tables.steps(); }
  /// Whether to make do with the tokens found so far.
  bool is_spent() const { return steps() > last_step && found; }

  void walk(const TokenTrie& trie, const Parser::Position& from) {
    path[0] = from;
    for (uint32_t i = 0; i < trie.size() && !is_spent();) {
      const TokenTrie::Node& node = trie[i];
      const std::optional<Parser::Position> next = parser.after_byte(path[node.depth], node.byte);
      if (!next) {
        i = node.end;
        continue;
      }
      path[node.depth + 1] = *next;
      for (const TokenId id : trie.tokens(i, i + 1)) {
        flags[id] = allowed;
        found = true;
      }
      ++i;
    }
  }

  /// Allows the plain tokens of one reading, if a table can tell them.
  bool look_up(const Parser::Reading reading) {
    const auto* text = std::get_if<Text>(&(*grammar)[reading.rule]);
    if (text == nullptr || !text->broad || steps() > last_step) return false;
    const auto& state = std::get<Text::State>(reading.state);
    if (state.within != Text::Within::nothing) return false;
    const int32_t slack = text->max - state.length - text->automaton->distance(state.at);
    const auto room = static_cast<uint16_t>(std::min(slack, prohibitive - 1));
    last_step -= std::ssize(flags) / 64;
    if (text->automaton->is_anything()) return allow_within(spellings->lengths, room, flags), true;
    const CostTable& table = tables.find(*spellings, *text, state.at);
    if (table.leaving.size() > max_leaving) return false;
    allow_within(table.costs, room, flags);
    for (const TokenId id : table.leaving) {
      if (steps() > last_step) break;
      if (parser.after_text(parser.position(), *spellings->bytes[id])) flags[id] = allowed;
    }
    return true;
  }

  void flag_text() {
    const Parser::Position here = parser.position();
    last_step = steps() + max_mask_steps;
    found = false;
    std::vector<uint32_t> walked;
    for (uint32_t i = 0; i < parser.readings(here).size(); ++i) {
      if (!look_up(parser.readings(here)[i])) walked.push_back(i);
    }
    if (!walked.empty()) walk(spellings->plain, parser.part_of(here, walked));
    // A share of its own, so that a string can always be closed.
    last_step = steps() + max_mask_steps;
    found = false;
    walk(spellings->others, here);
    for (const TokenId id : spellings->empty) flags[id] = parser.readings(here).empty() ? 0 : allowed;
  }

  void flag_all() {
    flags.assign(spellings->lengths.size(), 0);
    if (!stopped) flag_text();
    const auto set = [&](TokenId id, bool value) {
      if (id >= std::ssize(flags)) flags.resize(id + 1);
      if (id >= 0) flags[id] = value ? allowed : 0;
    };
    for (const TokenId id : grammar->named_tokens) set(id, false);
    for (const TokenId id : stop_tokens) set(id, parser.position().may_end);
    for (const Parser::Reading& reading : parser.readings(parser.position())) {
      const auto* token = std::get_if<Token>(&(*grammar)[reading.rule]);
      if (token != nullptr && !stopped) set(token->id, true);
    }
  }

  std::shared_ptr<const Grammar> grammar;
  const TokenIndex* index;
  const Spellings* spellings;
  std::vector<TokenId> stop_tokens;
  Parser parser;
  bool stopped = false;

  Flags flags;  ///< Empty if they are out of date.
  CostTables tables;
  std::vector<Parser::Position> path = std::vector<Parser::Position>(TokenTrie::max_depth + 1);
  int64_t last_step = 0;
  bool found = false;
};

Matcher::Matcher(std::shared_ptr<const Grammar> grammar, const Vocabulary& vocabulary, MatchOptions options)
    : state_(std::make_unique<State>(std::move(grammar), vocabulary.index(), std::move(options))) {}

Matcher::Matcher(Matcher&&) noexcept = default;
Matcher& Matcher::operator=(Matcher&&) noexcept = default;
Matcher::~Matcher() = default;

void Matcher::mask(std::span<float> logits) {
  const Flags& flags = state_->flags;
  if (flags.empty()) state_->flag_all();
  if (!may_end() && std::memchr(flags.data(), allowed, std::min(flags.size(), logits.size())) == nullptr)
    fail("the model's vocabulary has no token for what the grammar needs next");
  forbid_others(flags, logits);
}

bool Matcher::accept(TokenId token) {
  State& state = *state_;
  const bool stops = is_among(state.stop_tokens, token);
  if (state.stopped) return stops;
  const auto& bytes = state.spellings->bytes;
  const bool is_text = token >= 0 && token < std::ssize(bytes) && bytes[token];
  std::optional<Parser::Position> next;
  if (is_among(state.grammar->named_tokens, token)) {
    next = state.parser.after_token(state.parser.position(), token);
  } else if (is_text && !stops && !must_end()) {
    next = state.parser.after_text(state.parser.position(), *bytes[token]);
  }
  if (!next && !(stops && may_end())) return false;
  state.stopped = !next;
  const Spellings* before = state.spellings;
  if (is_text) state.spellings = &state.index->later;
  if (!next || state.parser.keep(*next) || state.spellings != before) state.flags.clear();
  return true;
}

bool Matcher::may_end() const { return state_->parser.position().may_end; }

bool Matcher::must_end() const {
  return state_->stopped || state_->parser.readings(state_->parser.position()).empty();
}

}  // namespace ck::grammar
