#include "hub/content.hpp"

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include <fmt/format.h>
#include <openssl/evp.h>

#include "hub/name.hpp"
#include "support/error.hpp"
#include "support/progress.hpp"

namespace ck::hub {
namespace {

constexpr size_t sha1_digits = 40;
constexpr size_t sha256_digits = 64;

std::string digest_of(const InputFile& file, const EVP_MD* method, std::string_view prefix,
                      std::string_view label) {
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail("{}: OpenSSL cannot compute its hash", file.path().string());
  };
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  check(context && EVP_DigestInit_ex(context.get(), method, nullptr) == 1);
  check(EVP_DigestUpdate(context.get(), prefix.data(), prefix.size()) == 1);

  Progress progress(fmt::format("checking {}", label), file.size(), Progress::Unit::bytes);
  constexpr int64_t band_bytes = 1 << 18;
  std::vector<std::byte> band(std::min(band_bytes, file.size()));
  for (int64_t done = 0; done < file.size(); done += band_bytes) {
    const std::span bytes = std::span(band).first(std::min(band_bytes, file.size() - done));
    file.read(done, bytes);
    check(EVP_DigestUpdate(context.get(), bytes.data(), bytes.size()) == 1);
    progress.update(done + std::ssize(bytes));
  }
  std::vector<unsigned char> digest(EVP_MD_get_size(method));
  check(EVP_DigestFinal_ex(context.get(), digest.data(), nullptr) == 1);
  std::string text;
  for (const unsigned char byte : digest) text += fmt::format("{:02x}", byte);
  return text;
}

}  // namespace

bool is_hash(std::string_view text) { return is_hex(text, sha1_digits) || is_hex(text, sha256_digits); }

bool Content::is_in(const fs::path& path, std::string_view label) const {
  const InputFile file(path);
  if (size && *size != file.size()) return false;
  if (hash.empty()) return true;
  if (hash.size() == sha256_digits) return digest_of(file, EVP_sha256(), "", label) == hash;
  // Some mirrors make their own ETag, from the bytes alone.
  return digest_of(file, EVP_sha1(), fmt::format("blob {}", file.size()) + '\0', label) == hash ||
         digest_of(file, EVP_sha1(), "", label) == hash;
}

}  // namespace ck::hub
