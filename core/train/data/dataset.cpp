#include "train/data/dataset.hpp"

#include <atomic>
#include <exception>

#include "runtime/workers.hpp"
#include "support/arithmetic.hpp"
#include "support/progress.hpp"

namespace ck {
namespace {

constexpr int64_t scan_bytes = 1 << 18;
constexpr int64_t windows_of_a_long_text = 8;
constexpr int64_t max_kept_bytes = 128'000'000;

fs::file_time_type time_of_writing(const fs::path& path) {
  std::error_code absent;
  return fs::last_write_time(path, absent);
}

}  // namespace

Dataset::Dataset(const fs::path& path, const RecordEncoder& encoder, int threads, size_t max_marks)
    : file_(path),
      written_(time_of_writing(path)),
      encoder_(encoder),
      format_(file_, encoder.columns()),
      plain_(format_.is_plain_text()),
      max_marks_(max_marks) {
  scan(threads);
  const std::string name = path.string();
  if (plain_) longest_ = std::min(items_, encoder_.window_tokens()) - 1;
  about(name, [&] { reading_.check_found(encoder_.columns()); });
  reading_.report(name, encoder_.columns(), encoder_.has_chat_template());
  if (truncated_ > 0) warn("{}: records that are truncated: {}", name, truncated_);
  if (unlabelled_ > 0) warn("{}: records left out, as they have no labelled token: {}", name, unlabelled_);
  if (nameless_ > 0)
    warn(R"({}: records whose "name" the chat template does not write: {})", name, nameless_);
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

std::set<TokenId> Dataset::ends() const {
  std::set<TokenId> ends = ends_;
  for (const auto& [id, count] : last_specials_) {
    if (2 * count >= id_records_) ends.insert(id);
  }
  return ends;
}

Example Dataset::at(int64_t index) const {
  warn_if_written();
  if (const auto kept = kept_.find(index); kept != kept_.end()) return kept->second;
  const int64_t first = plain_ ? index * encoder_.window_tokens() : index;
  const int64_t end = std::min(items_, first + (plain_ ? encoder_.window_tokens() : 1));
  const bool one_example_a_line = !plain_ && split_ == 0 && unlabelled_ == 0 && incomplete_ == 0;
  size_t mark = std::ranges::upper_bound(marks_, first, {}, &Mark::first_item) - marks_.begin() - 1;
  std::vector<TokenId> window;
  for (int64_t item = marks_[mark].first_item; item < end; ++mark) {
    for (const Passage& passage : read_again(mark)) {
      if (item >= end) break;
      if (one_example_a_line && item < first) {
        ++item;
        continue;
      }
      Items items = decode(passage);
      for (int64_t i = std::max(first, item); i < std::min(end, item + items.count()); ++i) {
        if (!plain_) return std::move(items.record.examples[i - item]);
        window.push_back(items.tokens[i - item]);
      }
      item += items.count();
    }
  }
  return {Sample::of(window, window)};
}

std::vector<Passage> Dataset::read_again(size_t mark) const {
  const std::string changed = fmt::format("{}: the file has changed during the run", file_.path().string());
  DataReader reader(file_, marks_.at(mark).place);
  std::vector<Passage> passages;
  size_t hash = 0;
  while (std::ssize(passages) < stride_) {
    std::optional<Passage> passage = about(changed, [&] { return format_.next(reader); });
    if (!passage) break;
    hash += passage->hash();
    passages.push_back(std::move(*passage));
  }
  if (hash != marks_[mark].hash) fail("{}, from line {} on", changed, marks_[mark].place.line);
  return passages;
}

// A file that has grown, or that another has replaced, still gives what was checked.
void Dataset::warn_if_written() const {
  if (!written_ || *written_ == time_of_writing(file_.path())) return;
  written_.reset();
  warn(
      "{}: the file has changed during the run, which uses only the data that it began with, and needs them "
      "to resume",
      file_.path().string());
}

Dataset::Items Dataset::decode(const Passage& passage) const {
  DataRecord source = plain_ ? DataRecord() : format_.record(passage);
  return about(format_.origin(passage), [&]() -> Items {
    if (!plain_) {
      return {.record = source.content ? encoder_.encode(*source.content) : RecordEncoder::Record(),
              .source = std::move(source)};
    }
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
  for (DataReader reader(file_, format_.start()); reader.offset() < file_.size();
       progress.update(reader.offset())) {
    std::vector<Job> jobs;
    for (const int64_t end = reader.offset() + scan_bytes; reader.offset() < end;) {
      std::optional<Passage> passage = format_.next(reader);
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
      add(job.passage, job.items);
    }
  }
}

void Dataset::add(const Passage& passage, const Items& items) {
  if (marks_.size() == max_marks_) {
    for (size_t i = 0; 2 * i < marks_.size(); ++i) {
      marks_[i] = marks_[2 * i];
      if (2 * i + 1 < marks_.size()) marks_[i].hash += marks_[2 * i + 1].hash;
    }
    marks_.resize((marks_.size() + 1) / 2);
    stride_ *= 2;
  }
  if (passages_++ % stride_ == 0) marks_.push_back({passage.place, items_});
  marks_.back().hash += passage.hash();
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
      labelled_ += sample.labelled();
      longest_ = std::max(longest_, sample.size());
    }
  }
  truncated_ += items.record.truncated ? 1 : 0;
  if (!plain_) reading_.add(items.source, passage.place.line);
  incomplete_ += !plain_ && !items.source.content ? 1 : 0;
  unlabelled_ += items.source.content && items.record.examples.empty() ? 1 : 0;
  split_ += windows > 1 ? 1 : 0;
  nameless_ += items.record.loses_names ? 1 : 0;
  tokenised_ |= items.record.is_tokenised_here;
  id_records_ += windows > 0 && !items.record.is_tokenised_here ? 1 : 0;
  ends_.insert(items.record.ends.begin(), items.record.ends.end());
  if (items.record.last_special) ++last_specials_[*items.record.last_special];
}

}  // namespace ck
