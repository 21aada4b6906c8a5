#include "model/adapter/pattern.hpp"

#include <new>
#include <string>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "support/error.hpp"

namespace ck::peft {
namespace {

// A name has a few dozen characters, so only runaway backtracking needs more.
constexpr uint32_t max_match_steps = 100'000;

std::string pcre_message(int error) {
  PCRE2_UCHAR message[256] = {};
  pcre2_get_error_message(error, message, sizeof message);
  return reinterpret_cast<const char*>(message);
}

}  // namespace

Pattern::Pattern(std::string_view expression) {
  // Python and PCRE2 both take these, with different meanings.
  for (const std::string_view construct : {"{,", "[[:"}) {
    if (expression.find(construct) != std::string_view::npos)
      fail("the regular expression uses \"{}\", which is not supported", construct);
  }
  const std::string text(expression);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.c_str()), text.size(),
                                   PCRE2_ANCHORED | PCRE2_ENDANCHORED, &error, &offset, nullptr);
  if (code == nullptr) fail("the regular expression is not valid: {}", pcre_message(error));
  code_.reset(code, pcre2_code_free);
}

bool Pattern::matches(std::string_view name) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!data || !context) throw std::bad_alloc();
  pcre2_set_match_limit(context.get(), max_match_steps);
  const int status = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(name.data()), name.size(), 0, 0,
                                 data.get(), context.get());
  if (status < 0 && status != PCRE2_ERROR_NOMATCH)
    fail("a regular expression failed on '{}': {}", name, pcre_message(status));
  return status >= 0;
}

}  // namespace ck::peft
