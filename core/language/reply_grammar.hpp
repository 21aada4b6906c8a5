#pragma once

#include "language/reply_plan.hpp"

namespace ck {

/// The replies that a plan allows: ReplyParser takes nothing in them for a call that the grammar does not
/// hold to one's form. With ReplyStart::answer they have no reasoning. Fails on a schema that cannot be
/// enforced.
std::shared_ptr<const grammar::Grammar> reply_grammar(const ReplyPlan& plan, const Tokenizer& tokenizer,
                                                      bool is_chat, ReplyStart start);

/// An enforced tool's name and then its valid arguments as JSON, by which a TagReader tells their types. Null
/// if there is no such tool, or the format's values show their types.
std::shared_ptr<const grammar::Grammar> valid_calls_grammar(const ReplyPlan& plan);

}  // namespace ck
