#include "service/guard.hpp"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "support/error.hpp"

namespace ck::serve {
namespace {

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

enum class HostKind { name, address, loopback_address };

HostKind kind_of(const std::string& host) {
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1)
    return host.starts_with("127.") ? HostKind::loopback_address : HostKind::address;
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  if (in6_addr v6{}; has_brackets && inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &v6) == 1)
    return IN6_IS_ADDR_LOOPBACK(&v6) ? HostKind::loopback_address : HostKind::address;
  return HostKind::name;
}

/// The HOST of HOST[:PORT], in lower case. Empty if the text is anything else.
std::string host_in(std::string_view authority) {
  const size_t colon = authority.find_last_not_of("0123456789");
  const bool has_port = colon != std::string_view::npos && authority[colon] == ':';
  std::string host = in_lower_case(authority.substr(0, has_port ? colon : authority.size()));
  if (host.ends_with('.')) host.pop_back();
  const bool is_name = host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
  return is_name || kind_of(host) != HostKind::name ? host : "";
}

/// What follows SCHEME://, or else nothing.
std::string_view authority_in(std::string_view origin) {
  constexpr std::string_view mark = "://";
  const size_t place = origin.find(mark);
  return place == std::string_view::npos ? "" : origin.substr(place + mark.size());
}

std::string machine_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return in_lower_case(name.data());
}

// Digests have one length, so the time tells nothing of a key's.
bool is_same_secret(std::string_view first, std::string_view second) {
  const auto digest_of = [](std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    if (SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data()) == nullptr)
      throw std::bad_alloc();
    return digest;
  };
  return CRYPTO_memcmp(digest_of(first).data(), digest_of(second).data(), SHA256_DIGEST_LENGTH) == 0;
}

std::string_view bearer_token_in(std::string_view authorization) {
  constexpr std::string_view scheme = "bearer ";
  if (in_lower_case(authorization.substr(0, scheme.size())) != scheme) return "";
  return authorization.substr(
      std::min(authorization.find_first_not_of(' ', scheme.size()), authorization.size()));
}

}  // namespace

void Access::allow_host(std::string_view name) {
  const std::string host = name == "*" ? "*" : host_in(name);
  if (host.empty()) fail("expected a name such as llm.example.com, found \"{}\"", name);
  hosts_.insert(host);
}

void Access::allow_origin(std::string_view url) {
  std::string origin = in_lower_case(url);
  if (origin.ends_with('/')) origin.pop_back();
  if (origin != "*" && host_in(authority_in(origin)).empty())
    fail("expected an origin such as https://app.example.com, found \"{}\"", url);
  // A browser leaves the usual port out.
  if ((origin.starts_with("http:") && origin.ends_with(":80")) ||
      (origin.starts_with("https:") && origin.ends_with(":443")))
    origin.erase(origin.rfind(':'));
  origins_.insert(origin);
}

bool Access::accepts_host(const http::Request& request) const {
  const std::string host = host_in(request.header("host").value_or(""));
  if (host.empty()) return false;
  const HostKind kind = kind_of(host);
  if (kind == HostKind::loopback_address || host == "localhost" || host.ends_with(".localhost")) return true;
  if (host == host_in(own_name) || hosts_.contains(host) || hosts_.contains("*")) return true;
  if (is_loopback) return false;
  // On a network it has names that it cannot know. A stranger's page gains nothing by one, as it has no key.
  return kind == HostKind::address || host == machine_name() || (!keys.empty() && hosts_.empty());
}

bool Access::accepts_origin(const http::Request& request) const {
  if (!request.header("origin")) return true;
  const std::string origin = in_lower_case(*request.header("origin"));
  if (origins_.contains(origin) || origins_.contains("*")) return true;
  const std::string_view authority = authority_in(origin);
  if (authority.empty()) return false;
  // A proxy may have changed the Host, or have dropped its port.
  return authority == in_lower_case(request.header("host").value_or("")) ||
         hosts_.contains(host_in(authority));
}

bool Access::accepts_key(const http::Request& request) const {
  bool is_known = keys.empty();
  for (const std::string_view sent : {bearer_token_in(request.header("authorization").value_or("")),
                                      request.header("x-api-key").value_or("")}) {
    for (const std::string& key : keys) is_known |= is_same_secret(sent, key);
  }
  return is_known;
}

}  // namespace ck::serve
