#include "page/page.hpp"

#include <array>
#include <string>

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "page_sources.hpp"

namespace ck::page {
namespace {

std::string sha256_in_base64(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  std::array<unsigned char, 2 * SHA256_DIGEST_LENGTH> letters{};
  return {letters.begin(), letters.begin() + EVP_EncodeBlock(letters.data(), digest.data(), digest.size())};
}

}  // namespace

std::string_view html() {
  static const std::string whole =
      fmt::format(fmt::runtime(sources::document), fmt::arg("style", sources::style),
                  fmt::arg("script", sources::script));
  return whole;
}

std::string_view content_security_policy() {
  // Trusted types make the browser refuse to parse any string as markup.
  static const std::string policy = fmt::format(
      "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; connect-src 'self'; img-src data:; "
      "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
      sha256_in_base64(sources::style), sha256_in_base64(sources::script));
  return policy;
}

}  // namespace ck::page
