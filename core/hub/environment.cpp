#include "hub/environment.hpp"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "support/error.hpp"
#include "support/text_file.hpp"

namespace ck::hub {
namespace {

/// The first of the variables that is set and not empty.
std::string variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return {};
}

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = variable(names);
  return std::ranges::any_of(std::initializer_list<const char*>{"1", "on", "yes", "true"},
                             [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; });
}

/// Replaces $NAME and ${NAME}, if that variable is set.
std::string expand_variables(std::string text) {
  constexpr const char* letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  for (size_t at = text.find('$'); at != std::string::npos; at = text.find('$', at)) {
    const size_t braces = text[at + 1] == '{' ? 1 : 0;
    const size_t begin = at + 1 + braces;
    const size_t end = std::min(text.find_first_not_of(letters, begin), text.size());
    const char* value = std::getenv(text.substr(begin, end - begin).c_str());
    if (value == nullptr || (braces == 1 && text[end] != '}')) {
      ++at;
      continue;
    }
    text.replace(at, end + braces - at, value);
    at += std::strlen(value);
  }
  return text;
}

// No shell has expanded a value that comes from an environment file.
fs::path path_variable(std::initializer_list<const char*> names) {
  const std::string value = variable(names);
  return expand_variables(value == "~" || value.starts_with("~/") ? variable({"HOME"}) + value.substr(1)
                                                                  : value);
}

/// Empty if nothing says where it is.
fs::path hub_home() {
  if (fs::path home = path_variable({"HF_HOME"}); !home.empty()) return home;
  if (const fs::path caches = path_variable({"XDG_CACHE_HOME"}); !caches.empty())
    return caches / "huggingface";
  const fs::path home = variable({"HOME"});
  return home.empty() ? home : home / ".cache" / "huggingface";
}

std::string stored_token() {
  fs::path file = path_variable({"HF_TOKEN_PATH"});
  if (file.empty() && !hub_home().empty()) file = hub_home() / "token";
  constexpr int64_t max_bytes = 65536;
  return fs::exists(file) ? read_text(file, max_bytes) : "";
}

std::string token() {
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return {};
  std::string text = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (text.empty()) text = stored_token();
  constexpr const char* blanks = " \t\r\n";
  text.erase(text.find_last_not_of(blanks) + 1);
  text.erase(0, text.find_first_not_of(blanks));
  if (!std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    fail("the token from HF_TOKEN or the token file is not one word of ASCII");
  }
  return text;
}

long seconds_variable(const char* name, long fallback) {
  const long seconds = std::strtol(variable({name}).c_str(), nullptr, 10);
  return seconds > 0 ? std::min(seconds, 86'400L) : fallback;
}

}  // namespace

fs::path cache_folder() {
  const fs::path cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  if (cache.empty() && hub_home().empty()) fail("there is no place for the cache; set HF_HOME");
  return fs::absolute(cache.empty() ? hub_home() / "hub" : cache);
}

std::string endpoint() {
  std::string url = variable({"HF_ENDPOINT"});
  url.erase(url.find_last_not_of('/') + 1);
  return url.empty() ? "https://huggingface.co" : url;
}

bool is_offline() { return is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}); }

bool avoids_links() { return is_on({"HF_HUB_DISABLE_SYMLINKS"}); }

HttpOptions http_options() {
  HttpOptions options{.token = token(), .ca_bundle = variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"})};
  options.stall_seconds = seconds_variable("HF_HUB_DOWNLOAD_TIMEOUT", options.stall_seconds);
  return options;
}

long seconds_before_cache() { return seconds_variable("HF_HUB_ETAG_TIMEOUT", 5); }

}  // namespace ck::hub
