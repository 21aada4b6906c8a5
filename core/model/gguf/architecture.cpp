#include "model/gguf/architecture.hpp"

#include <set>

#include <fmt/format.h>

#include "model/family.hpp"
#include "model/gguf/settings.hpp"
#include "support/error.hpp"

namespace ck::gguf {
namespace {

const Family& read_architecture(const Metadata& metadata) {
  if (const std::string_view type = metadata.string_or("general.type", "model"); type != "model") {
    fail("general.type is \"{:.80}\", so this is not a whole model", type);
  }
  const std::string_view name = metadata.at("general.architecture").string();
  std::set<std::string_view> known;
  const Family* unmarked = nullptr;
  for (const Family& family : all_families()) {
    if (family.read_gguf == nullptr) continue;
    known.insert(family.gguf_architecture);
    if (family.gguf_architecture != name) continue;
    if (family.gguf_mark.empty()) unmarked = &family;
    const Entry* mark = metadata.find(fmt::format("{}.{}", name, family.gguf_mark));
    if (mark != nullptr && !mark->is_off()) return family;
  }
  if (unmarked != nullptr) return *unmarked;
  fail("the architecture \"{:.80}\" is not supported; ckernel runs these: {}", name, fmt::join(known, ", "));
}

}  // namespace

Decoder read_decoder(const File& file) {
  return about(file.path.string(), [&] {
    const Family& family = read_architecture(file.metadata);
    const StoredParts parts = family.stored_parts(Format::gguf);
    Settings settings(file, family.gguf_architecture, parts);
    Decoder decoder = family.read_gguf(settings);
    settings.refuse_the_rest();
    decoder.family = family.name;
    decoder.parts = parts;
    return decoder;
  });
}

}  // namespace ck::gguf
