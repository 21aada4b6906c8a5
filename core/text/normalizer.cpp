#include "text/normalizer.hpp"

#include <array>
#include <utility>

#include <utf8proc.h>

#include "support/error.hpp"
#include "support/utf8.hpp"
#include "text/character_classes.hpp"
#include "text/character_map.hpp"
#include "text/regex.hpp"
#include "text/unicode_forms.hpp"
#include "text/white_space.hpp"

namespace ck {
namespace {

using NormalizerStep = std::function<MarkedText(MarkedView)>;

/// Copies a text, with some of its ranges replaced, from left to right.
class Rewriter {
 public:
  explicit Rewriter(MarkedView input) : input_(input) {}

  void replace(TextRange range, std::string_view text) {
    result_.append(input_.slice({copied_, range.begin}));
    result_.append(text, input_.slice(range).has_literal());
    copied_ = range.end;
  }
  MarkedText finish() {
    result_.append(input_.slice({copied_, input_.text.size()}));
    return std::move(result_);
  }

 private:
  MarkedView input_;
  MarkedText result_;
  size_t copied_ = 0;
};

/// `edit` takes a character's code and spelling, and a function to call with its replacement, if it has one.
NormalizerStep for_each_character(auto edit) {
  return [edit](MarkedView input) {
    Rewriter rewriter(input);
    for (size_t at = 0; at < input.text.size();) {
      const utf8::Character next = utf8::front(input.text.substr(at));
      edit(next.code, input.text.substr(at, next.size),
           [&](std::string_view text) { rewriter.replace({at, at + next.size}, text); });
      at += next.size;
    }
    return rewriter.finish();
  };
}

NormalizerStep step_of(const stage::UnicodeForm& stage) { return std::bind_front(to_form, stage); }

NormalizerStep step_of(const stage::Prepend& stage) {
  return [stage](MarkedView input) {
    Rewriter rewriter(input);
    if (!input.text.empty()) rewriter.replace({0, 0}, stage.prefix);
    return rewriter.finish();
  };
}

NormalizerStep step_of(const stage::Replace& stage) {
  return [stage](MarkedView input) {
    Rewriter rewriter(input);
    for (size_t at = input.text.find(stage.from); at != std::string_view::npos;
         at = input.text.find(stage.from, at + stage.from.size())) {
      if (stage.only_at_start && at > 0) break;
      rewriter.replace({at, at + stage.from.size()}, stage.to);
    }
    return rewriter.finish();
  };
}

NormalizerStep step_of(const stage::ReplaceMatches& stage) {
  return [stage, regex = Regex(stage.pattern)](MarkedView input) {
    Rewriter rewriter(input);
    regex.for_each_match(input.text, [&](TextRange match) {
      if (match.begin == match.end && !stage.to.empty())
        fail("the normalizer's pattern \"{:.80}\" matches an empty text, which is not supported",
             stage.pattern);
      rewriter.replace(match, stage.to);
    });
    return rewriter.finish();
  };
}

NormalizerStep step_of(const stage::Strip& stage) {
  return [stage](MarkedView input) {
    const size_t begin = stage.left ? skip_spaces(input.text, 0) : 0;
    const size_t end =
        stage.right ? skip_spaces_back(input.text, input.text.size(), begin) : input.text.size();
    MarkedText result;
    result.append(input.slice({begin, end}));
    return result;
  };
}

NormalizerStep step_of(const stage::Lowercase& /*stage*/) {
  return for_each_character([](char32_t code, std::string_view /*spelling*/, const auto& replace) {
    // The only capital that becomes two characters.
    if (code == U'İ') return replace("i\u0307");
    const int32_t lower = utf8proc_tolower(static_cast<int32_t>(code));
    if (lower == static_cast<int32_t>(code)) return;
    std::array<uint8_t, 4> bytes{};
    const auto size = static_cast<size_t>(utf8proc_encode_char(lower, bytes.data()));
    replace({reinterpret_cast<const char*>(bytes.data()), size});
  });
}

NormalizerStep step_of(const stage::StripMarks& stage) {
  const auto is_stripped = stage.only_nonspacing ? characters::is_nonspacing_mark : characters::is_mark;
  return for_each_character([is_stripped](char32_t code, std::string_view /*spelling*/, const auto& replace) {
    if (code >= 0x300 && is_stripped(code)) replace("");
  });
}

NormalizerStep step_of(const stage::CleanText& /*stage*/) {
  return for_each_character([](char32_t code, std::string_view /*spelling*/, const auto& replace) {
    if (code >= ' ' && code <= '~') return;
    if (code == '\t' || code == '\n' || code == '\r') return replace(" ");
    if (code == 0xFFFD || characters::is_control(code)) return replace("");
    if (utf8::contains(utf8::white_space, code)) replace(" ");
  });
}

NormalizerStep step_of(const stage::SpaceIdeographs& /*stage*/) {
  return for_each_character([](char32_t code, std::string_view spelling, const auto& replace) {
    if (characters::is_ideograph(code)) replace(" " + std::string(spelling) + " ");
  });
}

size_t grapheme_size(std::string_view text) {
  int32_t state = 0;
  utf8::Character last = utf8::front(text);
  size_t size = last.size;
  while (size < text.size()) {
    const utf8::Character next = utf8::front(text.substr(size));
    if (utf8proc_grapheme_break_stateful(static_cast<int32_t>(last.code), static_cast<int32_t>(next.code),
                                         &state))
      break;
    size += next.size;
    last = next;
  }
  return size;
}

// As in `tokenizers`, a short grapheme is replaced whole if any key begins it, and others by their
// characters.
NormalizerStep step_of(const stage::MapCharacters& stage) {
  return [map = CharacterMap(stage.map)](MarkedView input) {
    constexpr size_t max_whole_bytes = 5;
    Rewriter rewriter(input);
    const auto try_to_replace = [&](size_t at, size_t size) {
      const std::optional<std::string_view> replacement = map.find(input.text.substr(at, size));
      if (replacement) rewriter.replace({at, at + size}, *replacement);
      return replacement.has_value();
    };
    for (size_t begin = 0, end = 0; begin < input.text.size(); begin = end) {
      end = begin + grapheme_size(input.text.substr(begin));
      if (end - begin <= max_whole_bytes && try_to_replace(begin, end - begin)) continue;
      for (size_t at = begin, size = 0; at < end; at += size) {
        size = utf8::front(input.text.substr(at)).size;
        if (size < end - begin) try_to_replace(at, size);
      }
    }
    return rewriter.finish();
  };
}

}  // namespace

Normalizer::Normalizer(std::span<const NormalizerStage> stages) {
  for (const NormalizerStage& stage : stages)
    steps_.push_back(std::visit([](const auto& chosen) { return step_of(chosen); }, stage));
}

MarkedText Normalizer::operator()(MarkedView input) const {
  MarkedText result;
  result.append(input);
  for (const NormalizerStep& step : steps_) result = step(result.view());
  return result;
}

}  // namespace ck
