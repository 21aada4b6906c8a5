// What `transformers` has no answer for: marks, refusals, places and limits.
#include "chat/chat_template.hpp"
#include "helpers/testing.hpp"

namespace ck::test {

namespace {

using Table = std::initializer_list<std::pair<std::string, std::string_view>>;

// Renders one message, with «» around what came from it.
std::string render(std::string_view source, std::string content = "Hi") {
  const std::vector<ChatMessage> messages{{"user", std::move(content)}};
  RenderedChat chat = ChatTemplate(source, "t.jinja", {{"bos_token", "<s>"}}).render(messages, true);
  for (auto range = chat.from_messages.rbegin(); range != chat.from_messages.rend(); ++range) {
    chat.text.insert(range->second, "»").insert(range->first, "«");
  }
  return chat.text;
}

void check_failures(Table table) {
  for (const auto& row : table) {
    BOOST_TEST_INFO(row.first.substr(0, 100));
    BOOST_TEST(fails_with(row.second, [&] { render(row.first); }));
  }
}

std::string repeat(std::string_view text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

// Sets n.v to `first`, then `times` times to `next`, and prints `last`.
std::string iterate(const std::string& first, const std::string& next, int times,
                    const std::string& last = "0") {
  return "{% set n = namespace(v=" + first + ") %}{% for i in range(" + std::to_string(times) +
         ") %}{% set n.v = " + next + " %}{% endfor %}{{ " + last + " }}";
}

}  // namespace

BOOST_AUTO_TEST_SUITE(chat_template)

BOOST_AUTO_TEST_CASE(marks_follow_the_content) {
  const Table table{
      {"{{ bos_token + c + messages[0].role }}", "<s>« é<s>\"b »user"},
      {"{{ c ~ 1 ~ c[1] * 2 }}", "« é<s>\"b »1«éé»"},
      {"{{ c|trim }}|{{ ('x' + c).rstrip(' b') }}|{{ c[:0] }}", "«é<s>\"b»|x« é<s>\"»|"},
      {"{{ (c + 'x').split()|join('-') }}", "«é<s>\"b»-x"},
      {"{{ c[1].join(('x' + c).split('<s>')) }}", "x« éé\"b »"},
      {"{{ ('xy' + c)[1:4] }}|{{ ('xy' + c)[3::-1] }}", "y« é»|«é »yx"},
      {"{{ c.replace('<s>', '<t>') }}|{{ 'a?'|replace('?', c[2:5]) }}", "« é»<t>«\"b »|a«<s>»"},
      {"{{ ('x' + c)|upper }}", "X« É<S>\"B »"},
      {"{{ {c[2:5]: c}|tojson(ensure_ascii=true) }}", R"({"«<s>»": "« \u00e9<s>\"b »"})"},
      {"{{ '%s|%4s' % (c[1], c[2:5]) }}{{ '<{:.2}>'.format(c) }}", "«é»| «<s>»<« é»>"},
      {"{{ c|e }}|{{ c[1:3]|urlencode }}", "« é&lt;s&gt;&#34;b »|«%C3%A9%3C»"},
      {"{{ ('ß' + c)|title|indent(1, true) }}|{{ c.rsplit('s')[0].center(5) }}", " SS« É<S>\"b »| « é<» "},
      {"{% filter wordwrap(4) %}{{ c }}{% endfilter %}", "« é<s»\n«>\"b»"},
      {"{{ messages }}", "[{'role': 'user', 'content': '« é<s>\"b »'}]"},
      {"{% for v in c[1:3] %}{{ v }},{% endfor %}{{ strftime_now(c) }}", "«é»,«<»,« é<s>\"b »"},
      {"{% macro m(v) %}[{{ v }}]{% endmacro %}{% set s %}{{ m(c[2:5]) }}{% endset %}{{ s }}", "[«<s>»]"},
  };
  for (const auto& [source, expected] : table) {
    BOOST_TEST(render("{% set c = messages[0].content %}" + source, " é<s>\"b ") == expected);
  }
}

BOOST_AUTO_TEST_CASE(marks_tell_the_assistant_from_the_others) {
  const Json input = Json::parse(R"({"tools": [{"t": 0.5}], "arguments": {"x": "X"}, "messages": [
      {"role": "user", "content": [{"text": "U"}]},
      {"role": "assistant", "content": null, "reasoning": "R", "tool_calls": [{"k": "C"}]}]})",
                                 "input");
  const ChatTemplate chat_template("{{ x }}{{ tools }}{{ messages[0].content[0].text }}{{ messages[1] }}",
                                   "t", {});
  const RenderedChat chat = chat_template.render_chat({.messages = input.at("messages").items(),
                                                       .tools = input.at("tools"),
                                                       .arguments = input.at("arguments")},
                                                      false);
  const auto within = [&](const RenderedChat::Ranges& ranges) {
    std::string parts;
    for (const auto& [begin, end] : ranges) parts += chat.text.substr(begin, end - begin);
    return parts;
  };
  BOOST_TEST(chat.text ==
             "X[{'t': 0.5}]U{'thinking': 'R', 'role': 'assistant', 'reasoning': 'R', "
             "'tool_calls': [{'k': 'C'}], 'reasoning_content': 'R'}");
  BOOST_TEST(within(chat.from_messages) == "tURRkCR");
  BOOST_TEST(within(chat.from_others) == "tU");
}

BOOST_AUTO_TEST_CASE(a_prompt_holds_text_of_the_user) {
  const auto prompt = [](std::string_view source, const std::string& question = " <Hi> ") {
    return ChatTemplate(source, "t", {}).prompt({{{"system", "S"}, {"user", question}}}).text;
  };
  BOOST_TEST(prompt("{{ messages[1].content|trim|upper|tojson }}") == "\"<HI>\"");
  BOOST_TEST(prompt("[{{ messages[1].content|trim }}]", " ") == "[]");
  BOOST_TEST(prompt("{% for m in messages %}{% for p in m.content if p.type == 'text' %}{{ p.text }}"
                    "{% endfor %}{% endfor %}") == "S <Hi> ");
  for (const std::string_view source :
       {"chatml", "", "{{ 1 }}", "{{ messages[0].content }}", "{{ messages[0].content + '' }}"}) {
    BOOST_TEST(fails_with("t: the chat template leaves the user's text out", [&] { prompt(source); }));
  }
}

BOOST_AUTO_TEST_CASE(bytes_that_are_not_utf8_pass_through) {
  const std::string source = "{% set c = messages[0].content|trim %}{{ c|length }}{{ c|upper|tojson }}";
  BOOST_TEST(render(source, " \x80z\xF0\x9F ") == "4\"«\x80Z\xF0\x9F»\"");
}

BOOST_AUTO_TEST_CASE(errors_give_the_line_and_the_column) {
  check_failures({
      {"a\r\né語 {{ 1|unheard }}", "t.jinja: line 2, column 9: there is no filter 'unheard'"},
      {"\n\n  {% include 'x' %}", "line 3, column 6: the tag 'include' needs other templates"},
      {"{{ 1 +\n}}", "line 2, column 1: expected an expression, found '}}'"},
      {"{% if 1 %}a", "column 12: expected 'endif', found the end of the template"},
      {"{{ 'a' + x }}", "column 8: 'x' is undefined"},
      {"{{ messages[0].a.b }}", "column 18: a dict has no attribute 'a'"},
      {"{{ raise_exception('No ' + 'system role.') }}", "line 1, column 4: No system role."},
      {"ab\xFF", "column 3: not valid UTF-8"},
  });
  BOOST_TEST(fails_with("t: the chat has no messages", [] { ChatTemplate("", "t", {}).render({}, true); }));
}

BOOST_AUTO_TEST_CASE(the_rest_of_jinja_is_refused) {
  for (const std::string_view source : {
           "{{ 9223372036854775807 + 1 }}",
           "{{ 9223372036854775808 }}",
           "{{ 2 ** 64 }}",
           "{{ 1e30|int }}",
           "{{ (-1) ** 0.5 }}",
           "{{ '\\N{DASH}' }}",
           "{{ 'a'.encode() }}",
           "{{ 'a'.title }}",
           "{{ '&eacute;'|striptags }}",
           "{{ {}.keys() - [] }}",
           "{{ cycler(1) }}",
           "{{ lipsum() }}",
           "{{ self }}",
           "{% autoescape true %}{% endautoescape %}",
           "{% set n = namespace() %}{% for v in [1] %}{% set n.v = loop %}{% endfor %}{{ n.v.last }}",
           "{%set n = namespace()%}{%with%}{%macro m()%}{%endmacro%}{%set n.m = m%}{%endwith%}{{ n.m() }}",
       }) {
    check_failures({{std::string(source), "not supported"}});
  }
}

BOOST_AUTO_TEST_CASE(limits) {
  constexpr std::string_view too_deep = "nested more than 200 deep";
  constexpr std::string_view too_long = "longer than 16000000 bytes";
  constexpr std::string_view too_slow = "more than 10000000 steps";
  check_failures({
      {std::string(1'000'001, 'a'), "t.jinja: the template is longer than 1000000 bytes"},
      {"{{ " + std::string(129, 'a') + " }}", "a name is longer than 128 bytes"},
      {"{{ " + repeat("(", 9999) + " }}", too_deep},
      {"{{ " + repeat("not ", 9999) + "1 }}", too_deep},
      {"{{ " + repeat("-", 9999) + "1 }}", too_deep},
      {"{{ 1" + repeat("+1", 9999) + " }}", too_deep},
      {"{{ a" + repeat(".b", 9999) + " }}", too_deep},
      {repeat("{% if 1 %}", 9999), too_deep},
      {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", too_deep},
      {iterate("[]", "[n.v]", 9999), too_deep},
      {iterate("[1]", "n.v|select", 9999, "n.v|list"), too_deep},
      {iterate("0", "namespace(v=n.v)", 99999, "n"), too_deep},
      {iterate("0", "n", 1, "n"), too_deep},
      {"{% for v in [1] recursive %}{{ loop([1]) }}{% endfor %}", too_deep},
      {"{% set n = namespace() %}{% set n.v = [n]|map(attribute='v')|map('list') %}{{ n.v|list }}",
       "an iterator reads from itself"},
      {"{{ 'a'.center(9223372036854775807) }}", too_long},
      {"{{ '%999999999999d' % 1 }}", too_long},
      {"{{ '{:.999999999999f}'.format(1) }}", too_long},
      {"{{ '\\t'.expandtabs(999999999999) }}", too_long},
      {"{{ [1]|batch(999999999999, 0)|list }}", "more than 1000000 items"},
      {"{{ '{:0999999999999,}'.format(1) }}", too_slow},
      {iterate("()", "(n.v, n.v)", 99, "{n.v: 1}"), too_slow},
      {iterate("'a'", "n.v + n.v", 99), too_long},
      {"{{ 'a' * 1000 * 9223372036854775807 }}", too_long},
      {"{% for i in range(99999) %}{{ 'a' * 20 * 50 }}{% endfor %}", too_long},
      {iterate("[0]", "n.v + n.v", 99), "more than 1000000 items"},
      {"{% set r = range(9999) %}{% for i in r %}{% for j in r %}{% endfor %}{% endfor %}", too_slow},
      {iterate("[]", "[n.v, n.v]", 99, "n.v == n.v"), too_slow},
      {iterate("'a' * 1000 * 1000", "n.v + ''", 99999), too_slow},
  });
}

BOOST_AUTO_TEST_CASE(a_long_chat_is_within_the_limits) {
  std::vector<ChatMessage> messages;
  messages.reserve(4001);
  for (int i = 0; i < 4001; ++i) messages.push_back({i % 2 == 0 ? "user" : "assistant", repeat("wörd", 200)});
  for (const auto& style : fs::directory_iterator(fixture("chat/styles"))) {
    const ChatTemplate chat_template(content_of(style.path()), style.path(),
                                     {{"bos_token", "<s>"}, {"eos_token", "</s>"}});
    BOOST_TEST(chat_template.render(messages, true).from_messages.size() == messages.size());
  }
}

BOOST_AUTO_TEST_CASE(folders_without_a_usable_template) {
  const TempDir dir;
  const auto load = [&] { return ChatTemplate::load(dir.path()).has_value(); };
  BOOST_TEST(!load());
  dir.write("tokenizer_config.json", R"({"chat_template": null})");
  BOOST_TEST(!load());
  const Table table{
      {R"({"chat_template": [{"name": "rag", "template": ""}]})", "no template is named \"default\""},
      {R"({"chat_template": 1})", "chat_template: expected a string"},
      {R"({"chat_template": "", "eos_token": 2})", "eos_token: expected a string"},
      {R"({"chat_template": "\n{{"})", "tokenizer_config.json: chat_template: line 2, column 1"},
  };
  for (const auto& [config, message] : table) {
    dir.write("tokenizer_config.json", config);
    BOOST_TEST(fails_with(message, load));
  }
  fs::create_symlink("gone", dir.path() / "chat_template.jinja");
  BOOST_TEST(fails_with("chat_template.jinja", load));
}

BOOST_AUTO_TEST_CASE(the_template_of_a_processor_serves_where_there_is_no_other) {
  const TempDir dir;
  dir.write("chat_template.json", R"({"chat_template": "[{{ messages[0].content }}]"})");
  BOOST_TEST(ChatTemplate::load(dir.path())->prompt({{{"user", "Hi"}}}).text == "[Hi]");
}

BOOST_AUTO_TEST_CASE(a_folder_may_have_a_fixed_prompt_but_not_the_name_of_a_format) {
  const TempDir dir;
  const auto prompt = [&](std::string_view source) {
    dir.write("chat_template.jinja", source);
    return ChatTemplate::load(dir.path())->prompt({{{"user", "Hi"}}}).text;
  };
  BOOST_TEST(prompt("{% set levels = {'low': 0.2} %}ok") == "ok");
  BOOST_TEST(prompt("{% set steps = {0: 'a', 512: 'b'} %}{{ steps[512] }}") == "b");
  BOOST_TEST(fails_with("leaves the user's text out", [&] { prompt("chatml"); }));
  BOOST_TEST(fails_with("leaves the user's text out", [&] { prompt("{{ messages[0].text }}"); }));
}

BOOST_AUTO_TEST_CASE(a_byte_order_mark_is_not_part_of_the_template) {
  const TempDir dir;
  dir.write("chat_template.jinja", "\xEF\xBB\xBF{{ messages[0].content }}\r\n");
  BOOST_TEST(ChatTemplate::load(dir.path())->render({{{"user", "Hi"}}}, true).text == "Hi");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
