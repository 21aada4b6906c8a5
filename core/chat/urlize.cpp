// The filter that turns addresses in a text into HTML links.
#include <algorithm>
#include <set>

#include "chat/attributes.hpp"
#include "chat/builtins.hpp"
#include "chat/limits.hpp"
#include "chat/serialize.hpp"
#include "chat/strings.hpp"
#include "chat/unicode.hpp"

namespace ck::jinja {

namespace {

// Whether it has from `least` to `most` characters, each one of `extra` or, if `wordy`, in a word.
bool is_run(std::string_view bytes, bool wordy, std::u32string_view extra, int64_t least,
            int64_t most = max_text_bytes) {
  int64_t count = 0;
  for (const Character& each : Characters(bytes)) {
    if (!(wordy && is_in_word(each.code)) && extra.find(each.code) == std::u32string_view::npos) return false;
    ++count;
  }
  return count >= least && count <= most;
}

constexpr std::u32string_view decimal_digits = U"0123456789";

bool is_host(std::string_view host, bool has_scheme) {
  if (has_scheme && host.starts_with('[') && host.ends_with(']')) {
    const auto colons = std::ranges::count(host, ':');
    return colons >= 2 && colons <= 8 &&
           is_run(host.substr(1, host.size() - 2), false, U"0123456789abcdef:", 2, 40);
  }
  const bool announced = has_scheme || host.starts_with("www.");
  const Values labels = split(Text(host), Value::string("."), -1);
  const auto all_within = [&](size_t count, auto... run) {
    return std::ranges::all_of(std::span(labels).first(count),
                               [&](const Value& label) { return is_run(label.text().view(), run...); });
  };
  if (has_scheme && labels.size() == 4 && all_within(4, false, decimal_digits, 1, 3)) return true;
  const std::string_view top = labels.back().text().view();
  if (announced) {
    const bool is_top = is_run(top, false, U"abcdefghijklmnopqrstuvwxyz", 2, 63) ||
                        (top.starts_with("xn--") && is_run(top.substr(4), true, U"%", 2, 59));
    return is_top && all_within(labels.size() - 1, true, U"%-", 1);
  }
  constexpr std::string_view common[] = {"com", "edu", "gov", "info", "int", "mil", "net", "org"};
  return labels.size() > 1 && std::ranges::binary_search(common, top) &&
         all_within(labels.size() - 1, true, U"%-", 2, 63);
}

size_t scheme_size(std::string_view address) {
  return address.starts_with("https://") ? 8 : address.starts_with("http://") ? 7 : 0;
}

bool is_web_address(const Text& word) {
  const Text lower = change_case(word, Case::lower);
  const size_t scheme = scheme_size(lower.view());
  std::string_view host = lower.view().substr(scheme);
  host = host.substr(0, host.find_first_of("/?#"));
  const size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && is_run(host.substr(colon + 1), false, decimal_digits, 1, 5))
    host = host.substr(0, colon);
  return is_host(host, scheme > 0);
}

bool is_mail_address(std::string_view word) {
  const size_t at = word.rfind('@');
  if (at == std::string_view::npos || at == 0) return false;
  const std::string_view domain = word.substr(at + 1);
  const size_t dot = domain.rfind('.');
  return dot != std::string_view::npos && is_in_word(character_at(domain, 0).code) &&
         is_run(domain, true, U".-", 1) && is_run(domain.substr(dot + 1), true, U"", 1);
}

// The bytes [begin, end) of a word without the punctuation around it, but with its brackets in pairs.
std::pair<size_t, size_t> core_of(std::string_view word) {
  size_t begin = 0;
  while (word.substr(begin).starts_with('(') || word.substr(begin).starts_with("&lt;"))
    begin += word[begin] == '(' ? 1 : 4;
  std::string_view core = word.substr(begin);
  while (core.ends_with("&gt;") || core.ends_with(')') || core.ends_with('.') || core.ends_with(','))
    core.remove_suffix(core.ends_with(';') ? 4 : 1);
  size_t end = begin + core.size();
  for (const auto& [open, close] :
       {std::pair<std::string_view, std::string_view>{"(", ")"}, {"&lt;", "&gt;"}}) {
    core = word.substr(begin, end - begin);
    int64_t opened = count_occurrences(core, open);
    if (opened <= count_occurrences(core, close)) continue;
    for (size_t at = 0; opened > 0 && (at = search(word, close, end)) != std::string_view::npos; --opened)
      end = at + close.size();
  }
  return {begin, end};
}

struct Linker {
  Value shown_limit;
  Text attributes;
  Values schemes;

  Text link(std::string_view prefix, const Text& address, const Text& shown, bool with_attributes) const {
    Text result("<a href=\"");
    result.append(prefix);
    result.append(address);
    result.append("\"");
    if (with_attributes) result.append(attributes);
    result.append(">");
    result.append(shown);
    result.append("</a>");
    return result;
  }

  Text shortened(const Text& address) const {
    if (shown_limit.is(Kind::none) || count_characters(address.view()) <= shown_limit.whole()) return address;
    return pad(slice(Value::string(address), {}, shown_limit, {}).text(), Text("..."), 0, 1);
  }

  Text linked(const Text& word) const {
    const std::string_view bytes = word.view();
    if (is_web_address(word))
      return link(scheme_size(bytes) > 0 ? "" : "https://", word, shortened(word), true);
    if (bytes.starts_with("mailto:") && is_mail_address(bytes.substr(7)))
      return link("", word, word.part(7, word.size()), false);
    if (!bytes.starts_with("www.") && !bytes.starts_with('@') && bytes.find(':') == std::string_view::npos &&
        is_mail_address(bytes))
      return link("mailto:", word, word, false);
    for (const Value& scheme : schemes) {
      spend_on_bytes(scheme.text().size());
      if (bytes.size() > scheme.text().size() && bytes.starts_with(scheme.text().view()))
        return link("", word, word, true);
    }
    return word;
  }
};

Text link_attributes(const Value& relations, bool no_follow, const Value& target) {
  std::set<std::string> names{"noopener"};
  if (no_follow) names.emplace("nofollow");
  for (const Value& name : relations.truthy() ? split(relations.text(), {}, -1) : Values{})
    names.emplace(name.text().view());
  Values sorted;
  for (const std::string& name : names) push(sorted, to_markup(Value::string(name)));
  Text result(" rel=");
  result.append(pad(join(sorted, Text(" ")), Text("\""), 1, 1));
  if (target.truthy()) {
    result.append(" target=");
    result.append(pad(to_markup(target).text(), Text("\""), 1, 1));
  }
  return result;
}

}  // namespace

Value urlize(const Value& value, const Arguments& arguments) {
  const auto [limit, no_follow, target, relations, schemes] = arguments.bind({{"trim_url_limit", Value()},
                                                                              {"nofollow", Value()},
                                                                              {"target", Value()},
                                                                              {"rel", Value()},
                                                                              {"extra_schemes", Value()}});
  const Linker linker{limit, link_attributes(relations, no_follow.truthy(), target),
                      schemes.truthy() ? schemes.iterate() : Values{}};
  const Value escaped = to_markup(value);
  const Text& text = escaped.text();
  Text result;
  size_t written = 0;
  for (const Value& word : split(text, {}, -1)) {
    const size_t start = search(text.view(), word.text().view(), written);
    const auto [begin, end] = core_of(word.text().view());
    result.append(text, written, start + begin);
    result.append(linker.linked(word.text().part(begin, end)));
    result.append(word.text(), end, word.text().size());
    written = start + word.text().size();
  }
  result.append(text, written, text.size());
  return Value::string(std::move(result));
}

}  // namespace ck::jinja
