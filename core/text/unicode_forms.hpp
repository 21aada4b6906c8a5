#pragma once

#include "text/marked_text.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck {

/// NFC, NFD, NFKC or NFKD, with the results of `tokenizers`.
MarkedText to_form(stage::UnicodeForm form, MarkedView input);

}  // namespace ck
