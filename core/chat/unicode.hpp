// Classes of characters and their cases, as Python has them.
#pragma once

#include "chat/text.hpp"

namespace ck::jinja {

bool is_letter(int32_t code);
bool is_decimal(int32_t code);
bool is_digit(int32_t code);
bool is_numeric(int32_t code);
bool is_alphanumeric(int32_t code);
/// \w in a regular expression.
bool is_in_word(int32_t code);
bool is_printable(int32_t code);
bool starts_identifier(int32_t code);
bool continues_identifier(int32_t code);
/// Of a character for which is_decimal holds.
int decimal_value(int32_t code);

enum class Case { lower, upper, folded, swapped, capitalized, title };

/// A letter may become several. Each keeps the mark of the one that it came from.
Text change_case(const Text& text, Case target);
/// str.islower, str.isupper or str.istitle.
bool has_case(std::string_view bytes, Case wanted);

}  // namespace ck::jinja
