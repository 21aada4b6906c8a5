#include "host/emitter_table.hpp"

#include "host/structs.hpp"

namespace ck {
namespace {

std::vector<std::string> read_words(std::string_view kind, const char* const* words, size_t count) {
  if (count > max_list_size || (count > 0 && words == nullptr) || std::any_of(words, words + count, is_blank))
    fail("its emitter has no list of {} {}", count, kind);
  return {words, words + count};
}

}  // namespace

EmitterTable read_emitter(const ck_emitter& emitter) {
  const ck_emitter ours = read_struct(emitter);
  if (ours.emit == nullptr || ours.format_count == 0) fail("its emitter lacks an emit function or a format");
  return {read_words("formats", ours.formats, ours.format_count),
          read_words("settings", ours.settings, ours.setting_count), ours.emit};
}

}  // namespace ck
