#include "train/dataset.hpp"

#include <atomic>
#include <exception>

#include "runtime/workers.hpp"
#include "support/arithmetic.hpp"
#include "support/progress.hpp"
#include "support/text_file.hpp"

namespace ck {
namespace {

constexpr int64_t scan_bytes = 1 << 18;
constexpr int64_t start_bytes = 8192;
constexpr int64_t windows_of_a_long_text = 8;
constexpr int64_t max_kept_bytes = 128'000'000;

/// The first bytes, without white space.
std::string start_of(const InputFile& file) {
  std::string start(std::min(file.size(), start_bytes), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  remove_byte_order_mark(start);
  std::erase_if(start,
                [](char byte) { return std::string_view(" \t\r\n").find(byte) != std::string_view::npos; });
  return start;
}

bool holds_records(const InputFile& file) {
  const std::string start = start_of(file);
  if (start.starts_with("[{\"")) {
    fail("{}: it is a JSON array, and not JSON Lines; jq -c '.[]' converts it", file.path().string());
  }
  const fs::path extension = file.path().extension();
  return extension == ".jsonl" || extension == ".ndjson" || extension == ".json" || start.starts_with("{\"");
}

Json parse_line(const fs::path& file, const Passage& line) {
  try {
    return Json::parse(line.text, "record");
  } catch (const TextError& error) {
    fail("{}: line {}, column {}: {} (each line must be one JSON object)", file.string(), line.place.line,
         error.column, error.cause);
  }
}

}  // namespace

Dataset::Dataset(const fs::path& path, const Encoder& encoder, int threads, size_t max_marks)
    : file_(path), encoder_(encoder), plain_(!holds_records(file_)), max_marks_(max_marks) {
  scan(threads);
  const std::string name = path.string();
  if (plain_) longest_ = std::min(items_, encoder_.window_tokens()) - 1;
  if (truncated_ > 0) warn("{}: records that lose their end to --truncate: {}", name, truncated_);
  if (unlabelled_ > 0) warn("{}: records left out, as they have no labelled token: {}", name, unlabelled_);
  if (split_ > 0) {
    notify(
        fmt::format("{}: texts split into windows of {} tokens: {}", name, encoder_.window_tokens(), split_));
  }
  if (size() == 0) fail("{}: there is nothing to learn in it", name);
}

// A last window of one token has no label.
int64_t Dataset::size() const {
  return plain_ ? ceil_div(std::max<int64_t>(items_ - 1, 0), encoder_.window_tokens()) : items_;
}

Example Dataset::at(int64_t index) const {
  if (const auto kept = kept_.find(index); kept != kept_.end()) return kept->second;
  const int64_t first = plain_ ? index * encoder_.window_tokens() : index;
  const int64_t end = std::min(items_, first + (plain_ ? encoder_.window_tokens() : 1));
  const Mark& mark = *std::prev(std::ranges::upper_bound(marks_, first, {}, &Mark::first_item));
  DataReader reader(file_, mark.place);
  std::vector<TokenId> window;
  const bool one_example_a_line = !plain_ && split_ == 0 && unlabelled_ == 0;
  int64_t item = mark.first_item;
  while (one_example_a_line && item < first && next(reader)) ++item;
  while (item < end) {
    const std::optional<Passage> passage = next(reader);
    if (!passage) fail("{}: the file has changed during the run", file_.path().string());
    Items items = decode(*passage);
    for (int64_t i = std::max(first, item); i < std::min(end, item + items.count()); ++i) {
      if (!plain_) return std::move(items.record.examples[i - item]);
      window.push_back(items.tokens[i - item]);
    }
    item += items.count();
  }
  return {Sample::of(window, window)};
}

Dataset::Items Dataset::decode(const Passage& passage) const {
  const std::optional<Json> record = plain_ ? std::nullopt : std::optional(parse_line(file_.path(), passage));
  return about(fmt::format("{}: line {}", file_.path().string(), passage.place.line), [&]() -> Items {
    if (record) return {.record = encoder_.encode(*record)};
    return {passage.place.offset == 0 ? encoder_.begin_text(passage.text)
                                      : encoder_.continue_text(passage.text)};
  });
}

void Dataset::scan(int threads) {
  struct Job {
    Passage passage;
    Items items;
    std::exception_ptr failure;
  };
  Workers workers(threads);
  Progress progress("checking " + file_.path().filename().string(), file_.size(), Progress::Unit::bytes);
  for (DataReader reader(file_, {}); reader.offset() < file_.size(); progress.update(reader.offset())) {
    std::vector<Job> jobs;
    for (const int64_t end = reader.offset() + scan_bytes; reader.offset() < end;) {
      std::optional<Passage> passage = next(reader);
      if (!passage) break;
      jobs.push_back({std::move(*passage)});
    }
    std::atomic<size_t> claimed = 0;
    workers.run([&](int) {
      for (size_t i = claimed++; i < jobs.size(); i = claimed++) {
        try {
          jobs[i].items = decode(jobs[i].passage);
        } catch (...) {
          jobs[i].failure = std::current_exception();
        }
      }
    });
    for (const Job& job : jobs) {
      if (job.failure) std::rethrow_exception(job.failure);
      add(job.passage.place, job.items);
    }
  }
}

void Dataset::add(FilePlace place, const Items& items) {
  if (marks_.size() == max_marks_) {
    for (size_t i = 0; 2 * i < marks_.size(); ++i) marks_[i] = marks_[2 * i];
    marks_.resize((marks_.size() + 1) / 2);
    stride_ *= 2;
  }
  if (passages_++ % stride_ == 0) marks_.push_back({place, items_});
  const int64_t windows = std::ssize(items.record.examples);
  const int64_t bytes_each = 256 + 2 * encoder_.window_tokens() * int64_t{sizeof(TokenId)};
  if (windows >= windows_of_a_long_text && std::ssize(kept_) + windows <= max_kept_bytes / bytes_each) {
    for (int64_t i = 0; i < windows; ++i) kept_.emplace(items_ + i, items.record.examples[i]);
  }
  items_ += items.count();
  digest_.add(items.tokens);
  for (const Example& example : items.record.examples) {
    for (const Sample& sample : example) {
      digest_.add(sample.tokens).add(sample.labels);
      longest_ = std::max(longest_, sample.size());
    }
  }
  truncated_ += items.record.truncated ? 1 : 0;
  unlabelled_ += !plain_ && items.record.examples.empty() ? 1 : 0;
  split_ += windows > 1 ? 1 : 0;
}

}  // namespace ck
