#include "dry_run.hpp"

#include <cmath>

#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "support/utf8.hpp"

namespace ck::cli {
namespace {

constexpr int64_t examples_shown = 3;
/// Of a long part, this many are shown at each end.
constexpr size_t tokens_shown = 150;

/// Tokens in a row that are all learnt, or all only read.
struct MarkedPart {
  bool is_learnt;
  std::vector<std::string> pieces;
};

// A sample does not read its last label, nor one that the template leaves out.
std::vector<MarkedPart> marked_parts(const Sample& sample, const RecordEncoder& encoder) {
  std::vector<TokenId> ids{sample.tokens.front()};
  std::vector<bool> learnt{false};
  for (size_t i = 0; i < sample.labels.size(); ++i) {
    const TokenId label = sample.labels[i];
    if (label != Batch::no_label) ids.push_back(label);
    learnt.resize(ids.size(), true);
    if (i + 1 < sample.tokens.size() && sample.tokens[i + 1] != label) ids.push_back(sample.tokens[i + 1]);
    learnt.resize(ids.size(), false);
  }
  std::vector<std::string> pieces = encoder.spell(ids);
  std::vector<MarkedPart> parts;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (parts.empty() || parts.back().is_learnt != learnt[i]) parts.push_back({learnt[i]});
    parts.back().pieces.push_back(std::move(pieces[i]));
  }
  return parts;
}

/// Spells out what would move the cursor, turn the line's direction or not be seen, in a pipe too.
std::string spelt_out(std::string_view text) {
  constexpr utf8::Range unseen[] = {{0, 0x1F},        {0x7F, 0x9F},     {0x200B, 0x200B}, {0x200E, 0x200F},
                                    {0x2028, 0x202E}, {0x2066, 0x2069}, {0xFEFF, 0xFEFF}};
  std::string shown;
  while (!text.empty()) {
    const utf8::Character next = utf8::front(text);
    if (!next.valid()) {
      shown += utf8::replacement_character;
    } else if (next.code == '\n' || next.code == '\t') {
      shown += next.code == '\n' ? "\\n" : "\\t";
    } else if (utf8::contains(unseen, next.code)) {
      shown += fmt::format("\\u{:04x}", static_cast<uint32_t>(next.code));
    } else {
      shown += text.substr(0, next.size);
    }
    text.remove_prefix(next.size);
  }
  return shown;
}

// The mark is in the margin, where no text of the user's can stand.
std::string marked_lines(std::span<const std::string> pieces, bool is_learnt) {
  const std::string text = fmt::format("{}", fmt::join(pieces, ""));
  std::string lines;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size() - 1) + 1;
    lines += fmt::format("  {} {}\n", is_learnt ? "learn >" : "      |",
                         spelt_out(std::string_view(text).substr(start, end - start)));
    start = end;
  }
  return lines;
}

std::string example_text(const Dataset& data, int64_t index) {
  const Example example = data.at(index);
  std::string text;
  for (size_t i = 0; i < example.size(); ++i) {
    text += fmt::format("\nExample {}{}: {} tokens, {} learnt\n", index + 1,
                        example.size() > 1 ? fmt::format(", sequence {}", i + 1) : "", example[i].size() + 1,
                        example[i].labelled());
    for (const auto& [is_learnt, pieces] : marked_parts(example[i], data.encoder())) {
      if (pieces.size() <= 3 * tokens_shown) {
        text += marked_lines(pieces, is_learnt);
        continue;
      }
      text += marked_lines(std::span(pieces).first(tokens_shown), is_learnt);
      text += fmt::format("  ({} more tokens)\n", pieces.size() - 2 * tokens_shown);
      text += marked_lines(std::span(pieces).last(tokens_shown), is_learnt);
    }
  }
  return text;
}

std::string reading_text(const fs::path& path, const Dataset& data) {
  std::string text = fmt::format("{} is read as {}.\n", spelt_out(path.string()), data.form());
  for (const std::string& line : data.reading().lines()) text += fmt::format("  {}\n", spelt_out(line));
  return text + fmt::format("  Examples: {}, with {} tokens to learn. The longest has {} tokens.\n",
                            data.size(), data.labelled_tokens(), data.longest() + 1);
}

boost::json::object reading_fields(const Dataset& data) {
  const std::vector<std::string> lines = data.reading().lines();
  return {{"form", data.form()},           {"columns", boost::json::array(lines.begin(), lines.end())},
          {"examples", data.size()},       {"labelled_tokens", data.labelled_tokens()},
          {"longest", data.longest() + 1}, {"digest", data.digest()}};
}

std::string rough_duration(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", std::ceil(seconds));
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

std::string dry_run_text(const Learner& learner, const TrainingSettings& settings) {
  const Feed& feed = learner.feed();
  std::string text = reading_text(settings.data, feed.data());
  if (feed.validation_file()) text += reading_text(settings.validation, *feed.validation_file());
  for (int64_t i = 0; i < std::min(examples_shown, feed.data().size()); ++i)
    text += example_text(feed.data(), i);
  text += fmt::format("\nSteps: {}. Examples: {}{}.\n", learner.schedule().steps, feed.training_examples(),
                      feed.validation_examples() > 0
                          ? fmt::format(", and {} more for validation", feed.validation_examples())
                          : "");
  const RunEstimate estimate = learner.estimate();
  return text + fmt::format("Memory: about {}{}{}.\nTime: about {}.\n", format_bytes(estimate.memory_bytes),
                            estimate.recompute ? " with recomputation" : "",
                            estimate.fits ? "" : ", which is more than this machine has free",
                            rough_duration(estimate.seconds));
}

boost::json::object dry_run_fields(const Learner& learner) {
  const Feed& feed = learner.feed();
  boost::json::array examples;
  for (int64_t i = 0; i < std::min(examples_shown, feed.data().size()); ++i) {
    boost::json::array sequences;
    for (const Sample& sample : feed.data().at(i)) {
      boost::json::array& parts = sequences.emplace_back(boost::json::array()).as_array();
      for (const auto& [is_learnt, pieces] : marked_parts(sample, feed.data().encoder())) {
        parts.emplace_back(boost::json::object{{"learnt", is_learnt},
                                               {"tokens", pieces.size()},
                                               {"text", fmt::format("{}", fmt::join(pieces, ""))}});
      }
    }
    examples.push_back(std::move(sequences));
  }
  boost::json::object fields{{"data", reading_fields(feed.data())}};
  if (feed.validation_file()) fields["validation"] = reading_fields(*feed.validation_file());
  const RunEstimate estimate = learner.estimate();
  fields.insert({{"first_examples", std::move(examples)},
                 {"total_steps", learner.schedule().steps},
                 {"memory_bytes", estimate.memory_bytes},
                 {"recompute", estimate.recompute},
                 {"fits", estimate.fits},
                 {"seconds", estimate.seconds}});
  return fields;
}

}  // namespace ck::cli
