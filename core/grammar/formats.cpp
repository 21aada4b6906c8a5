#include "grammar/formats.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace ck::grammar {
namespace {

using FormatTable = std::map<std::string, Format, std::less<>>;

Format whole(const std::string& pattern, int32_t max_length = unbounded) {
  return {"^(" + pattern + ")$", max_length};
}

void add_times(FormatTable& formats) {
  const std::string year = "([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])";
  const std::string fourth = "(0[48]|[2468][048]|[13579][26])";
  const std::string day =
      "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31";
  const std::string date = "(" + year + "-(" + day + ")|([0-9]{2}" + fourth + "|" + fourth + "00)-02-29)";
  const std::string minute = "([01][0-9]|2[0-3]):[0-5][0-9]";
  const std::string time = minute + ":[0-5][0-9](\\.[0-9]{1,9})?(Z|[+-]" + minute + ")";
  formats["date"] = whole(date);
  formats["time"] = whole(time);
  formats["date-time"] = whole(date + "T" + time);
  const std::string n = "[0-9]{1,6}";
  const std::string clock = fmt::format("T({0}H({0}M({0}S)?)?|{0}M({0}S)?|{0}S)", n);
  formats["duration"] =
      whole(fmt::format("P({0}W|{1}|({0}Y({0}M({0}D)?)?|{0}M({0}D)?|{0}D)({1})?)", n, clock));
}

std::string ipv6_pattern() {
  const std::string group = "[0-9A-Fa-f]{1,4}";
  const auto groups = [&](int min, int max) {
    return max == 0 ? "" : fmt::format("({0}(:{0}){{{1},{2}}})", group, min - 1, max - 1);
  };
  std::string pattern = groups(8, 8);
  for (int before = 0; before <= 7; ++before)
    pattern += fmt::format("|{}::({})?", groups(before, before), groups(1, 7 - before));
  return pattern;
}

void add_addresses(FormatTable& formats) {
  const std::string octet = "(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])";
  formats["ipv4"] = whole(octet + "(\\." + octet + "){3}");
  formats["ipv6"] = whole(ipv6_pattern());
  const std::string label = "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?";
  formats["hostname"] = formats["idn-hostname"] = whole(label + "(\\." + label + ")*", 253);
  const std::string atom = "[A-Za-z0-9_%+'-]+";
  formats["email"] = formats["idn-email"] =
      whole(atom + "(\\." + atom + ")*@([A-Za-z0-9]+(-+[A-Za-z0-9]+)*\\.)+[A-Za-z]{2,}", 254);

  const auto letter = [](std::string_view more) {
    return fmt::format("([A-Za-z0-9._~!$&'()*+,;={}-]|%[0-9A-Fa-f]{{2}})", more);
  };
  const std::string path = letter(":@/") + "*";
  const std::string authority =
      "//((" + letter(":") + "+@)?[A-Za-z0-9._~-]+(:[0-9]{1,5})?(/" + path + ")?|/" + path + ")";
  const std::string rooted = "/(" + letter(":@") + path + ")?";
  const std::string ending = "(\\?" + letter(":@/?") + "*)?(#" + letter(":@/?") + "*)?";
  const std::string uri =
      "[A-Za-z][A-Za-z0-9+.-]*:(" + authority + "|" + rooted + "|" + letter(":@") + path + ")" + ending;
  const std::string relative =
      "(" + authority + "|" + rooted + "|" + letter("@") + "+(/" + path + ")?)?" + ending;
  formats["uri"] = formats["iri"] = formats["url"] = whole(uri);
  formats["uri-reference"] = formats["iri-reference"] = whole(uri + "|" + relative);
  formats["json-pointer"] = whole("(/([^/~]|~[01])*)*");
}

FormatTable list_formats() {
  FormatTable formats;
  add_times(formats);
  add_addresses(formats);
  constexpr std::string_view hex = "[0-9A-Fa-f]";
  formats["uuid"] = whole(fmt::format("{0}{{8}}(-{0}{{4}}){{3}}-{0}{{12}}", hex));
  for (const int version : {1, 3, 4, 5, 6, 7, 8}) {
    formats[fmt::format("uuid{}", version)] =
        whole(fmt::format("{0}{{8}}-{0}{{4}}-{1}{0}{{3}}-[89ABab]{0}{{3}}-{0}{{12}}", hex, version));
  }
  formats["byte"] = formats["base64"] =
      whole(fmt::format("({0}{{4}})*({0}{{2}}==|{0}{{3}}=)?", "[A-Za-z0-9+/]"));
  for (const int bits : {8, 16, 32, 64}) {
    const long double half = std::ldexp(1.0L, bits - 1);
    formats[fmt::format("int{}", bits)].interval = {-half, half - 1};
    formats[fmt::format("uint{}", bits)].interval = {0, 2 * half - 1};
  }
  formats["uint"] = formats["uint64"];
  // These say how a value is shown or used.
  for (const char* name :
       {"binary", "directory-path", "double", "enum", "file-path", "float", "int", "password", "path"})
    formats[name] = {};
  return formats;
}

}  // namespace

std::optional<Format> find_format(std::string_view name, bool has_pattern) {
  static const FormatTable formats = list_formats();
  if (const auto known = formats.find(name); known != formats.end()) return known->second;
  // Zod's.
  constexpr std::string_view names_of_patterns[] = {
      "base64url", "cidrv4", "cidrv6",    "cuid",   "cuid2",       "e164", "ends_with", "hex",
      "includes",  "ksuid",  "lowercase", "nanoid", "starts_with", "ulid", "uppercase", "xid"};
  if (has_pattern && std::ranges::count(names_of_patterns, name) > 0) return Format();
  return std::nullopt;
}

}  // namespace ck::grammar
