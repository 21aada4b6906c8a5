#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "generate/growing_generator.hpp"
#include "line_reader.hpp"
#include "text_models.hpp"

namespace ck::cli {

/// Answers a file's requests, several at a time, and hands out the results in the file's order.
class RequestQueue {
 public:
  struct Answer {
    /// A line of JSON.
    std::string line;
    bool failed = false;
  };
  /// It takes the request `index`, and each `count`th from there.
  struct Share {
    int index = 0;
    int count = 1;
  };

  RequestQueue(const TextModels& models, const TextOptions& options, Share share, Reporter& reporter);

  /// Works until the next result is there. There is none at the end, and after Ctrl-C.
  std::optional<Answer> next();
  int64_t new_tokens() const { return new_tokens_; }

 private:
  /// It has a ticket or an error.
  struct Entry {
    int64_t line = 0;
    std::shared_ptr<GrowingGenerator::Ticket> ticket;
    std::string error;
  };

  bool has_room() const;
  bool admit_line();
  std::optional<PreparedRequest> request_in(const LineReader::Line& line, Entry& entry) const;
  void start(PreparedRequest request, Entry& entry);
  Answer answer_to(Entry& entry);
  int64_t running() const { return generator_ ? generator_->requests() : 0; }
  std::string place_of(const Entry& entry) const;

  const TextModels& models_;
  const TextOptions& options_;
  Share share_;
  Reporter& reporter_;
  int64_t parallel_;
  LineReader lines_;
  int64_t requests_read_ = 0;
  int64_t new_tokens_ = 0;
  std::optional<GrowingGenerator> generator_;
  std::deque<Entry> entries_;
};

}  // namespace ck::cli
