// A lexeme is a rule that reads bytes itself. It refuses a byte unless it could still be finished.
#pragma once

namespace ck::grammar {

/// What a lexeme can do at its start or after a byte. If neither, it has refused.
struct Prospect {
  bool goes_on = false;
  bool ends = false;
};

}  // namespace ck::grammar
