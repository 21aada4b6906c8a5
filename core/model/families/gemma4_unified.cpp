#include "model/families/gemma4.hpp"

namespace ck::families::gemma4_unified {

Family describe() {
  return gemma4::with_layout(
      {.name = "gemma4_unified_text",
       .wrappers = {{.name = "gemma4_unified", .tied_head = true}},
       .read_config = [](const Json& config) { return gemma4::read_dense(config, 1024, 262144); },
       .write_gguf = gemma4::write_gguf});
}

}  // namespace ck::families::gemma4_unified
