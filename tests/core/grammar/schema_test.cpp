#include "answers.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(schema)

BOOST_AUTO_TEST_CASE(any_value_is_json) {
  for (const char* any : {"{}", "true", R"({"title": "a", "x-order": 1, "default": 3, "maxLength": null})"}) {
    BOOST_TEST(separates(
        any, {"null", "-0.5", "1e5", R"([1, "a", {"b": [true]}])", R"({"":{},"a":[]})", "[\n  1\n]"},
        {"", " 1", "1 ", "01", "1.", ".5", "+1", "NaN", "[1,]", "[,1]", R"({"a"})", R"({"a":1,})", "'a'",
         "nul"}));
  }
}

BOOST_AUTO_TEST_CASE(strings_are_valid_in_their_escapes_and_their_utf8) {
  BOOST_TEST(separates(
      R"({"type": "string"})",
      {R"("")", R"("\"\\\/\b\f\n\r\t\u0000\u003C")", R"("\ud83d\uDE00é😀")", "\"\xF4\x8F\xBF\xBF\""},
      {R"("\ud83d")", R"("\ude00")", R"("\ud83d\u0041")", R"("\ud83d\ud83d")", R"("\x41")", R"("\u12")",
       "\"\n\"", "\"\xC3\"", "\"\xC0\x80\"", "\"\xC1\xA1\"", "\"\xE0\x80\x80\"", "\"\xED\xA0\x80\"",
       "\"\xF4\x90\x80\x80\"", "\"\x80\""}));
}

BOOST_AUTO_TEST_CASE(lengths_count_code_points) {
  BOOST_TEST(separates(R"({"type": "string", "minLength": 2, "maxLength": 2})",
                       {R"("ab")", R"("😀é")", R"("\ud83d\ude00\n")"},
                       {R"("é")", R"("\ud83d\ude00")", R"("abc")"}));
  BOOST_TEST(separates(R"j({"pattern": "^(abc)+$", "minLength": 4, "maxLength": 8})j", {R"("abcabc")"},
                       {R"("abc")", R"("abcabcabc")"}));
}

BOOST_AUTO_TEST_CASE(huge_max_length_and_empty_properties_compile) {
  for (const char* most : {"2000", "2147483647", "9007199254740991", "1e30"}) {
    BOOST_TEST(separates(fmt::format(R"({{"maxLength": {0}, "maxItems": {0}, "maxProperties": {0}}})", most),
                         {'"' + std::string(2000, 'a') + '"', "[1,2]"}, {}));
  }
  BOOST_TEST(separates(R"({"maxLength": 2000})", {}, {'"' + std::string(2001, 'a') + '"'}));
  BOOST_TEST(separates(R"({"type": "object", "properties": {}})", {"{}", R"({"a":1})"}, {"[]"}));
  BOOST_TEST(separates(R"({"type": "object", "properties": {}, "additionalProperties": false})", {"{}"},
                       {R"({"a":1})"}));
}

BOOST_AUTO_TEST_CASE(a_model_that_favours_white_space_or_digits_still_ends) {
  const SharedGrammar rules = compile(R"({"properties": {"a": {"type": "array", "items": {"type": "number"},
      "minItems": 2, "maxItems": 2}}, "required": ["a"], "type": "object"})");
  for (const std::string_view favourites : {" \n\t", "\n\t ", "\t\n ", "9", "0.", ".0", "e1"}) {
    grammar::Matcher matcher = byte_tokens().match(rules);
    int length = 0;
    for (; length < 1000 && !matcher.must_end(); ++length) {
      if (std::ranges::any_of(favourites, [&](char byte) { return matcher.accept(byte); })) continue;
      BOOST_REQUIRE(matcher.accept(byte_tokens().allowed(matcher).back()));
    }
    BOOST_TEST(length < 500, favourites);
  }
}

BOOST_AUTO_TEST_CASE(integers_keep_their_bounds_and_multiples) {
  BOOST_TEST(separates(R"({"type": "integer"})", {"0", "9223372036854775807", "-9223372036854775807"},
                       {"-0", "00", "1.5", "9223372036854775808", "92233720368547758070"}));
  BOOST_TEST(separates(R"({"type": "integer", "exclusiveMinimum": -15, "maximum": 100.5, "multipleOf": 5})",
                       {"-10", "0", "100"}, {"-15", "7", "105", "1"}));
  BOOST_TEST(
      separates(R"({"type": "integer", "exclusiveMinimum": 9007199254740992, "maximum": 9007199254740993})",
                {"9007199254740993"}, {"9007199254740992", "9007199254740994"}));
  BOOST_TEST(separates(R"({"type": "integer", "minimum": 1, "exclusiveMinimum": true, "format": "uint8"})",
                       {"2", "255"}, {"1", "256"}));
}

BOOST_AUTO_TEST_CASE(numbers_keep_their_bounds_once_they_are_doubles) {
  BOOST_TEST(
      separates(R"({"type": "number"})",
                {"0.0", "-0.0", "1.7976931348623157e308", "1e-07", "6.02E+23", "0.00012345678901234567"},
                {"1.8e308", "1e309", "1e", "1e0001", "0.123456789012345678"}));
  BOOST_TEST(separates(R"({"exclusiveMinimum": 0.1, "exclusiveMaximum": 1})",
                       {"0.10000000000000002", "0.9999999999999999", "0.5"},
                       {"0.1", "0.10000000000000001", "0.99999999999999999", "1", "1.0", "0"}));
  BOOST_TEST(separates(R"({"exclusiveMinimum": 0})", {"0.001", "1e-300"}, {"0", "0.0", "-0.0", "1e-400"}));
  BOOST_TEST(separates(R"({"minimum": -2e-30, "maximum": -1e-30})", {"-1.5e-30"},
                       {"-1.5e-31", "-3e-30", "1.5e-30"}));
}

BOOST_AUTO_TEST_CASE(a_digit_that_is_too_large_is_not_saved_by_an_exponent) {
  grammar::Matcher matcher = byte_tokens().match(compile(R"({"minimum": 0, "maximum": 1})"));
  BOOST_TEST(!matcher.accept('8'));
}

BOOST_AUTO_TEST_CASE(required_properties_come_in_order_and_optional_ones_anywhere) {
  BOOST_TEST(separates(
      R"({"properties": {"z": {}, "o": {}, "a": {}, "p": {}, "no": false}, "required": ["a", "z"]})",
      {R"({"z":1,"a":1})", R"({"p":1,"z":1,"a":1,"o":1})"},
      {R"({"a":1,"z":1})", R"({"z":1})", R"({"z":1,"o":1,"a":1,"o":1})", R"({"z":1,"a":1,"no":1})",
       R"({"z":1,"a":1,"new":1})"}));
}

BOOST_AUTO_TEST_CASE(no_key_comes_twice_however_it_is_spelled) {
  BOOST_TEST(
      separates(R"({"properties": {"id": {"type": "null"}}, "additionalProperties": {"type": "integer"}})",
                {R"({"a":1,"ab":2,"id":null,"i":3,"idx":4})", R"({"":1})"},
                {R"({"a":1,"a":2})", R"({"a":1,"\u0061":2})", R"({"":1,"":2})", R"({"id":1})",
                 R"({"\u0069d":1})", R"({"a":null})"}));
}

BOOST_AUTO_TEST_CASE(properties_are_counted) {
  BOOST_TEST(separates(
      R"({"properties": {"a": {}, "b": {}, "c": {}}, "required": ["c"], "minProperties": 2, "maxProperties": 2})",
      {R"({"a":1,"c":1})", R"({"c":1,"b":1})"}, {R"({"c":1})", R"({"a":1,"b":1,"c":1})"}));
  BOOST_TEST(
      separates(R"({"properties": {"a": {}}, "minProperties": 2})", {R"({"a":1,"b":1})"}, {R"({"a":1})"}));
}

BOOST_AUTO_TEST_CASE(keys_follow_their_patterns_and_names) {
  BOOST_TEST(separates(R"({"properties": {"n1": {"minimum": 5}}, "additionalProperties": {"type": "null"},
                           "patternProperties": {"^n": {"type": "integer"}, "x": {"maximum": 0}}})",
                       {R"({"n1":5,"n":1,"nx":0,"x":"s","b":null})"},
                       {R"({"n1":"s"})", R"({"nx":1})", R"({"b":1})", R"({"n":null})"}));
  BOOST_TEST(
      separates(R"({"propertyNames": {"enum": ["a", "b"]}, "additionalProperties": {"type": "integer"}})",
                {R"({"b":1,"a":2})"}, {R"({"c":1})", R"({"a":1,"a":1})"}));
  BOOST_TEST(is_refused(R"({"propertyNames": {"maxLength": 9}})", "propertyNames"));
}

BOOST_AUTO_TEST_CASE(items_follow_their_places_and_counts) {
  for (
      const char* tuple :
      {R"({"prefixItems": [{"type": "null"}, {"type": "string"}], "items": {"type": "integer"}, "minItems": 1, "maxItems": 3})",
       R"({"items": [{"type": "null"}, {"type": "string"}], "additionalItems": {"type": "integer"}, "minItems": 1, "maxItems": 3})"}) {
    BOOST_TEST(separates(tuple, {"[null]", R"([null, "a", 1])"},
                         {"[]", "[1]", R"([null,"a","b"])", R"([null,"a",1,2])"}));
  }
  BOOST_TEST(separates(R"({"items": false})", {"[]"}, {"[1]"}));
}

BOOST_AUTO_TEST_CASE(unique_items_differ) {
  BOOST_TEST(separates(R"({"items": {"enum": ["1", 1, 1.0, true]}, "uniqueItems": true})",
                       {R"([true,"1",1])"}, {"[1,1]", "[1,1.0]"}));
  BOOST_TEST(separates(R"({"items": {"type": "string"}, "uniqueItems": true})", {R"(["a", "ab", ""])"},
                       {R"(["a","b","\u0061"])"}));
  BOOST_TEST(is_refused(R"({"items": {"type": "integer"}, "uniqueItems": true})", "uniqueItems"));
}

BOOST_AUTO_TEST_CASE(constants_must_pass_the_other_keywords) {
  BOOST_TEST(separates(
      R"({"enum": ["a\"é", "long one", 1, 2.5, 30, null, [1, {"a": false}]], "maxLength": 3, "maximum": 9})",
      {R"("a\"é")", R"("a\"\u00e9")", "1", "2.5", "null", R"([1, {"a": false}])"},
      {R"("long one")", "30", "true", "[1]", R"([1,{"a":false,"b":1}])"}));
  BOOST_TEST(separates(R"({"const": null})", {"null"}, {"1"}));
  BOOST_TEST(separates(R"({"type": "integer", "enum": [1.0, 1.5, "a"]})", {"1"}, {"1.5", R"("a")"}));
  BOOST_TEST(separates(R"({"type": "string", "enum": ["a"], "nullable": true})", {"null", R"("a")"}, {"1"}));
}

BOOST_AUTO_TEST_CASE(combined_schemas_all_hold) {
  BOOST_TEST(separates(
      R"({"$defs": {"a/b c": {"type": "integer", "minimum": 1}}, "$ref": "#/$defs/a~1b%20c", "maximum": 20,
                           "anyOf": [{"multipleOf": 2}, {"const": 3}], "allOf": [{"multipleOf": 3}]})",
      {"3", "6", "18"}, {"0", "2", "9", "24"}));
  BOOST_TEST(separates(
      R"({"allOf": [{"properties": {"a": {}}, "additionalProperties": false}, {"properties": {"b": {}}}]})",
      {R"({"a":1})"}, {R"({"b":1})"}));
}

BOOST_AUTO_TEST_CASE(recursion_stops_where_it_could_not_be_finished) {
  const auto nested = [](size_t levels) { return std::string(levels, '[') + std::string(levels, ']'); };
  BOOST_TEST(separates(R"({"type": "array", "items": {"$ref": "#"}})", {nested(32), "[[],[[]]]"},
                       {nested(33), "[1]"}));
  grammar::Matcher matcher = byte_tokens().match(compile(R"({"type": "array", "minItems": 1,
      "items": {"anyOf": [{"$ref": "#"}, {"const": {"a": [1]}}]}})"));
  BOOST_TEST(feed(matcher, std::string(30, '[')));
  BOOST_TEST(!matcher.accept('['));
  BOOST_TEST(feed(matcher, R"({"a":[1]})" + std::string(30, ']')));
}

BOOST_AUTO_TEST_CASE(branches_that_part_only_at_their_ends_are_all_followed) {
  const auto node = [](char op) {
    return fmt::format(
        R"({{"properties": {{"of": {{"$ref": "#"}}, "op": {{"const": "{}"}}}}, "required": ["of", "op"], "type": "object"}})",
        op);
  };
  std::string text = "1";
  for (int level = 0; level < 30; ++level)
    text = fmt::format(R"({{"of":{},"op":"{}"}})", text, "abc"[level % 3]);
  BOOST_TEST(
      separates(fmt::format(R"({{"anyOf": [{}, {}, {}, {{"const": 1}}]}})", node('a'), node('b'), node('c')),
                {text}, {}));
}

BOOST_AUTO_TEST_CASE(one_of_takes_a_value_that_fits_one_branch) {
  BOOST_TEST(separates(R"({"type": "object", "discriminator": {"propertyName": "kind"}, "oneOf": [
      {"properties": {"kind": {"const": "cat", "default": "cat"}, "n": {"type": "null"}}},
      {"properties": {"kind": {"const": "dog", "default": "dog"}, "n": {}}}]})",
                       {R"({"kind":"cat","n":null})", R"({"kind":"dog","n":1})"},
                       {"{}", R"({"n":null})", R"({"kind":"cat","n":1})"}));
  BOOST_TEST(separates(
      R"({"type": "object", "properties": {"a": {}, "b": {}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]})",
      {R"({"a":1})", R"({"b":1})"}, {"{}", R"({"a":1,"b":1})"}));
  BOOST_TEST(separates(
      R"({"oneOf": [{"type": ["integer", "null"], "maximum": 0}, {"type": ["number", "null"], "minimum": 1}]})",
      {"0", "1.5"}, {"null", "0.5"}));
  BOOST_TEST(separates(R"({"not": {"type": ["null", "string"]}})", {"1"}, {"null", R"("a")"}));
  BOOST_TEST(is_refused(R"({"oneOf": [{"type": "integer"}, {"type": "number"}]})", "oneOf"));
  BOOST_TEST(is_refused(R"({"type": "string", "oneOf": [{"format": "date"}, {"format": "uuid"}]})", "oneOf"));
  BOOST_TEST(is_refused(R"({"not": {"const": "a"}})", "schema: not: "));
}

BOOST_AUTO_TEST_CASE(a_keyword_that_is_not_enforced_is_refused_by_name_and_place) {
  for (const char* keyword : {"contains", "minContains", "if", "then", "else", "dependentRequired",
                              "dependentSchemas", "dependencies", "unevaluatedProperties", "unevaluatedItems",
                              "$dynamicRef", "$recursiveRef", "maxlength"}) {
    BOOST_TEST(is_refused(
        fmt::format(R"({{"properties": {{"a": {{"items": {{"{}": {{}}}}}}}}}})", keyword),
        fmt::format(R"(schema: properties.a.items.{0}: the keyword "{0}" is not supported)", keyword)));
  }
  BOOST_TEST(is_refused(R"({"format": "regex"})", R"(format: the format "regex" is not supported)"));
  BOOST_TEST(is_refused(R"({"multipleOf": 0.01})", "multipleOf is supported only for whole numbers"));
}

BOOST_AUTO_TEST_CASE(a_malformed_or_impossible_schema_is_refused) {
  const std::pair<const char*, const char*> cases[] = {
      {"[]", "a schema is an object"},
      {R"({"type": "str"})", R"(type: "str" is not a type)"},
      {R"({"required": true})", "required: expected a list"},
      {R"({"minLength": -1})", "minLength: expected a whole number"},
      {R"({"multipleOf": 0})", "above 0"},
      {R"({"anyOf": []})", "anyOf: the list is empty"},
      {R"({"$ref": "#/$defs/a"})", "leads nowhere"},
      {R"({"$ref": "other.json"})", "only a pointer into the schema"},
      {R"({"anyOf": [{"$ref": "#"}, {}]})", "refers to itself"},
      {R"({"items": {"$id": "inner", "items": {"$ref": "#"}}})", "items.$id: "},
      {"false", "no value satisfies"},
      {R"({"enum": []})", "no value satisfies"},
      {R"({"type": "integer", "minimum": 1.2, "maximum": 1.8})", "no value satisfies"},
      {R"({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]})", "no value satisfies"},
      {R"({"type": "object", "required": ["a"], "additionalProperties": false})", "no value satisfies"},
      {R"({"type": "object", "properties": {"a": {"type": "string", "pattern": "abc", "maxLength": 2}}, "required": ["a"]})",
       "properties.a: no value satisfies"}};
  for (const auto& [text, message] : cases) BOOST_TEST(is_refused(text, message), text);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
