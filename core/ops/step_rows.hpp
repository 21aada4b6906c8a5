#pragma once

namespace ck {

/// The letter of an axis that has all the rows of a step, of which an op's own, 't', are the last. An
/// argument with it stays whole when the op is narrowed.
inline constexpr char all_rows = 'T';

}  // namespace ck
