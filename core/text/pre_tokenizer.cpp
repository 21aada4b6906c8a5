#include "text/pre_tokenizer.hpp"

#include <optional>
#include <ranges>
#include <string>

#include "support/utf8.hpp"
#include "text/byte_alphabet.hpp"
#include "text/character_classes.hpp"
#include "text/regex.hpp"
#include "text/word_patterns.hpp"

namespace ck {
namespace {

using Behavior = stage::Split::Behavior;
using Word = PreTokenizer::Word;
using Sink = PreTokenizer::Sink;
using Steps = std::vector<PreTokenizer::Step>;

// `tokenizers` takes its digits from Rust's library, which knows those of Unicode 17 too.
constexpr std::string_view digit_pattern = R"([\p{N}\x{11DE0}-\x{11DE9}\x{16FF4}-\x{16FF6}])";

/// Hands on the parts of a word between the places where it is cut.
struct Cutter {
  Word word;
  const Sink& sink;
  size_t done = 0;

  void cut_at(size_t place) {
    if (place > done) sink({word.text.substr(done, place - done), word.first && done == 0});
    done = place;
  }
};

bool cuts_between(Behavior behavior, bool left_matches, bool right_matches) {
  if (behavior == Behavior::merged_with_previous) return left_matches || !right_matches;
  if (behavior == Behavior::merged_with_next) return !left_matches || right_matches;
  return behavior != Behavior::contiguous || left_matches != right_matches;
}

/// Cuts around each character of a class, which is dropped or is a word of its own.
void add_cuts_around(bool (*belongs)(char32_t), bool dropped, Steps& steps) {
  steps.emplace_back([belongs, dropped](Word word, const Sink& sink) {
    Cutter cutter{word, sink};
    for (size_t at = 0; at < word.text.size();) {
      const utf8::Character next = utf8::front(word.text.substr(at));
      at += next.size;
      if (!belongs(next.code)) continue;
      cutter.cut_at(at - next.size);
      if (dropped) cutter.done = at;
      cutter.cut_at(at);
    }
    cutter.cut_at(word.text.size());
  });
}

void add_steps(const stage::SplitAtSpaces& /*stage*/, Steps& steps) {
  add_cuts_around([](char32_t code) { return utf8::contains(utf8::white_space, code); }, true, steps);
}

void add_steps(const stage::Punctuation& /*stage*/, Steps& steps) {
  add_cuts_around(characters::is_punctuation, false, steps);
}

void add_steps(const stage::Split& stage, Steps& steps) {
  steps.emplace_back([regex = Regex(stage.pattern), behavior = stage.behavior, invert = stage.invert](
                         Word word, const Sink& sink) {
    Cutter cutter{word, sink};
    size_t reached = 0;
    std::optional<bool> previous;
    const auto take_up_to = [&](size_t end, bool matches) {
      if (previous && cuts_between(behavior, *previous, matches)) cutter.cut_at(reached);
      if (matches && behavior == Behavior::removed) cutter.done = end;
      previous = matches;
      reached = end;
    };
    regex.for_each_match(word.text, [&](TextRange match) {
      // Oniguruma finds no empty match where the last one ended.
      if (previous && match.end == reached) return;
      if (match.begin > reached) take_up_to(match.begin, invert);
      take_up_to(match.end, !invert);
    });
    if (reached < word.text.size()) take_up_to(word.text.size(), invert);
    cutter.cut_at(word.text.size());
  });
}

void add_steps(const stage::Digits& stage, Steps& steps) {
  add_steps(stage::Split{std::string(digit_pattern) + (stage.individual ? "" : "+")}, steps);
}

void add_steps(const stage::ByteLevel& stage, Steps& steps) {
  if (stage.add_prefix_space) {
    steps.emplace_back([](Word word, const Sink& sink) {
      sink({(word.text.starts_with(' ') ? "" : " ") + std::string(word.text), word.first});
    });
  }
  if (stage.split) add_steps(stage::Split{std::string(gpt2_words)}, steps);
  steps.emplace_back(
      [](Word word, const Sink& sink) { sink({byte_alphabet::spell(word.text), word.first}); });
}

void add_steps(const stage::Metaspace& stage, Steps& steps) {
  using Prefix = stage::Metaspace::Prefix;
  steps.emplace_back([stage](Word word, const Sink& sink) {
    std::string text = utf8::replace_all(word.text, " ", stage.marker);
    const bool prefixed = stage.prefix == Prefix::always || (stage.prefix == Prefix::first && word.first);
    if (prefixed && !text.starts_with(stage.marker)) text.insert(0, stage.marker);
    Cutter cutter{{text, word.first}, sink};
    if (stage.split) {
      for (size_t at = 0; at != std::string::npos; at = text.find(stage.marker, at + 1)) cutter.cut_at(at);
    }
    cutter.cut_at(text.size());
  });
}

}  // namespace

PreTokenizer::PreTokenizer(std::span<const PreTokenizerStage> stages) {
  for (const PreTokenizerStage& stage : stages) {
    std::visit([this](const auto& chosen) { add_steps(chosen, steps_); }, stage);
  }
}

PreTokenizer::Sink PreTokenizer::feeding(Sink last) const {
  for (const Step& step : std::views::reverse(steps_)) {
    last = [&step, next = std::move(last)](Word word) { step(word, next); };
  }
  return last;
}

}  // namespace ck
