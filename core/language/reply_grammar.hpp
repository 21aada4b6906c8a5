#pragma once

#include "language/reply_plan.hpp"

namespace ck {

/// The replies that a plan allows: ReplyParser takes nothing in them for a call that the grammar does not
/// hold to one's form. With ReplyStart::answer they have no reasoning. Fails on a schema that cannot be
/// enforced.
std::shared_ptr<const grammar::Grammar> reply_grammar(const ReplyPlan& plan, const Tokenizer& tokenizer,
                                                      bool is_chat, ReplyStart start);

}  // namespace ck
