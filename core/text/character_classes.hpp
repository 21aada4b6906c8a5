// Classes of characters as `tokenizers` has them, whose tables are of Unicode 8 and 9.
#pragma once

namespace ck::characters {

/// Control, format and private characters.
bool is_control(char32_t code);
/// What BERT takes for a Chinese character.
bool is_ideograph(char32_t code);
/// With all of ASCII's symbols.
bool is_punctuation(char32_t code);
bool is_mark(char32_t code);
bool is_nonspacing_mark(char32_t code);

}  // namespace ck::characters
