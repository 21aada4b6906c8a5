#include "common/messages.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "common/terminal_text.hpp"
#include "support/file.hpp"
#include "support/notices.hpp"

namespace ck::cli {
namespace {

std::string_view advice_for(Remedy remedy) {
  // clang-format off
  switch (remedy) {
    case Remedy::none: break;
    case Remedy::give_weights: return "give --weights PATH or --random-weights SEED";
    case Remedy::give_token_ids: return "without a tokenizer, give ids with --tokens";
    case Remedy::give_tokenizer: return "--tokenizer can name one";
    case Remedy::build_graph: return "`ckgraph build` makes one";
    case Remedy::lengthen_context: return "--context sets its size";
    case Remedy::emit_instead: return "use ckgraph emit MODEL --backend=NAME --format=FORMAT -o DIR";
    case Remedy::overwrite: return "give --force to replace it";
    case Remedy::choose_float_dtype: return "widen it with --dtype";
    case Remedy::choose_training_dtype: return "give --lora RANK to train adapters over it";
    case Remedy::train_from_scratch: return "to train from scratch instead, give --random-weights SEED";
    case Remedy::resume_or_choose_folder: return "go on with --resume, or choose another --out";
    case Remedy::choose_folder: return "choose another --out";
    case Remedy::shorten_sequences: return "lower --seq-len";
    case Remedy::fit_or_truncate_records: return "see --seq-len and --truncate";
    case Remedy::train_same_adapter: return "--lora with the adapter's rank does so";
    case Remedy::hold_out_less: return "lower --validation-share";
    case Remedy::lower_rate: return "a lower --lr may help";
    case Remedy::lower_final_rate: return "--min-lr must not be above --lr";
    case Remedy::measure_profile: return "`ckrun --profile --json` writes one";
    case Remedy::measure_limits: return "`ckbench limits --json` writes it";
    case Remedy::name_columns: return "choose with --columns user=NAME,assistant=NAME, or --columns text=NAME";
    case Remedy::make_chats: return "for a chat model, give --columns user=prompt,assistant=completion";
    case Remedy::give_chat_template: return "--tokenizer can name a folder with one, and --columns prompt=NAME,completion=NAME needs none";
  }
  // clang-format on
  return {};
}

/// The advice ends the first line.
std::string with_advice(std::string message, Remedy remedy) {
  if (remedy == Remedy::none) return message;
  return message.insert(std::min(message.find('\n'), message.size()),
                        fmt::format("; {}", advice_for(remedy)));
}

std::string format_duration(int64_t seconds) {
  if (seconds < 3600) return fmt::format("{}:{:02}", seconds / 60, seconds % 60);
  return fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

std::string bar_for(const ProgressReport& work) {
  constexpr int width = 20;
  const auto amount = [&](int64_t value) {
    return work.unit == Progress::Unit::bytes ? format_bytes(value) : std::to_string(value);
  };
  if (work.total == 0) return fmt::format("{}: {}", work.label, amount(work.done));
  const auto total = static_cast<double>(std::max<int64_t>(work.total, 1));
  const double share = std::min(1.0, static_cast<double>(work.done) / total);
  const double rate = static_cast<double>(work.done - work.done_before) / work.seconds;
  return fmt::format("{} [{:<{}}] {}/{}, {}{}{} left", work.label,
                     std::string(static_cast<size_t>(share * width), '#'), width, amount(work.done),
                     amount(work.total), work.note, work.note.empty() ? "" : ", ",
                     format_duration(static_cast<int64_t>(total * (1 - share) / rate)));
}

/// Quick work shows nothing, and off a terminal the bar is an occasional line. Unlike fmt::print, stdio does
/// not throw, so a log that is full does not end the work.
class StandardError {
 public:
  void write(const std::string& line) {
    erase_bar();
    std::fprintf(stderr, "%s\n", shown_on(STDERR_FILENO, line).c_str());
  }

  void draw(const ProgressReport& work) {
    if (work.ended) {
      erase_bar();
      next_draw_ = first_draw;
    } else if (work.seconds >= next_draw_ && work.done > work.done_before) {
      next_draw_ = work.seconds + (terminal_ ? 0.1 : 5);
      std::fprintf(stderr, terminal_ ? "\r%s\033[K" : "%s\n", shown_on(STDERR_FILENO, bar_for(work)).c_str());
      shows_bar_ = terminal_;
    }
  }

 private:
  static constexpr double first_draw = 0.7;

  void erase_bar() {
    if (std::exchange(shows_bar_, false)) std::fputs("\r\033[K", stderr);
  }

  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool shows_bar_ = false;
  /// In seconds of the work.
  double next_draw_ = first_draw;
};

}  // namespace

void show_notices() {
  const auto out = std::make_shared<StandardError>();
  set_notice_handlers(
      {.on_notice = [out](const std::string& line, Remedy remedy) { out->write(with_advice(line, remedy)); },
       .on_progress = [out](const ProgressReport& work) { out->draw(work); }});
}

std::string message_of(const Error& error) { return with_advice(error.what(), error.remedy()); }

}  // namespace ck::cli
