// The chat that ckserve shows at "/".
#pragma once

#include <string_view>

namespace ck::page {

/// One document, which asks for nothing but the API beside it.
std::string_view html();
/// The header's value. It lets the page's own style and script run, and no other.
std::string_view content_security_policy();

}  // namespace ck::page
