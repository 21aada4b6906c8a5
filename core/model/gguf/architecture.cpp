#include "model/gguf/architecture.hpp"

#include <set>

#include <fmt/format.h>

#include "model/family.hpp"
#include "model/gguf/readout.hpp"
#include "model/gguf/settings.hpp"
#include "model/purpose.hpp"
#include "support/error.hpp"

namespace ck::gguf {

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
    // A family with two architectures shares only the second.
    std::string_view shared = family.gguf_architecture;
    if (!family.other_gguf_architecture.empty()) {
      if (family.gguf_architecture == name) return family;
      shared = family.other_gguf_architecture;
      known.insert(shared);
    }
    if (shared != name) continue;
    if (family.gguf_mark.empty()) unmarked = &family;
    const Entry* mark = metadata.find(fmt::format("{}.{}", name, family.gguf_mark));
    if (mark != nullptr && !mark->is_off()) return family;
  }
  if (unmarked != nullptr) return *unmarked;
  fail("the architecture \"{:.80}\" is not supported; ckernel runs these: {}", name, fmt::join(known, ", "));
}

Decoder read_decoder(const File& file, Task task) {
  return about(file.path.string(), [&] {
    const Family& family = read_architecture(file.metadata);
    Settings settings(file, family);
    Decoder decoder = family.read_gguf(settings);
    decoder.can_encode = family.read_classifier != nullptr;
    if (decoder.can_encode) decoder.readout = read_readout(settings, family, decoder, task);
    settings.refuse_the_rest();
    check_task(decoder, task);
    family.claim(decoder, Format::gguf);
    return decoder;
  });
}

}  // namespace ck::gguf
