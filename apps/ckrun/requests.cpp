#include "requests.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

#include "generate/request_json.hpp"
#include "interrupt.hpp"
#include "request_queue.hpp"
#include "support/progress.hpp"

namespace ck::cli {
namespace {

/// The ranks wait for each other once for so many results of each. Their batches stay full meanwhile.
constexpr int64_t results_in_a_round = 64;

/// Each line has a mark before it that says whether it is an error.
constexpr char failed_mark = '!';
constexpr char answered_mark = ' ';

/// Every rank's text, on every rank.
std::vector<std::string> gather(Ranks& ranks, std::string own) {
  std::vector<double> sizes(ranks.count());
  sizes[ranks.index()] = static_cast<double>(own.size());
  ranks.sum(sizes);
  std::vector<std::string> texts(ranks.count());
  texts[ranks.index()] = std::move(own);
  for (int rank = 0; rank < ranks.count(); ++rank) {
    texts[rank].resize(static_cast<size_t>(sizes[rank]));
    ranks.broadcast_from(rank, std::as_writable_bytes(std::span(texts[rank])));
  }
  return texts;
}

struct Tally {
  int64_t done = 0;
  int64_t failed = 0;
};

/// Takes a line from each rank in turn, until one has none.
void print_in_turn(const std::vector<std::string>& texts, bool prints, Tally& tally) {
  std::vector<std::string_view> rests(texts.begin(), texts.end());
  for (size_t rank = 0; !rests[rank].empty(); rank = (rank + 1) % rests.size()) {
    const std::string_view line = rests[rank].substr(0, rests[rank].find('\n') + 1);
    rests[rank].remove_prefix(line.size());
    if (prints) print(line.substr(1));
    ++tally.done;
    tally.failed += line.front() == failed_mark ? 1 : 0;
  }
}

}  // namespace

int64_t count_requests(const std::string& file) {
  int64_t count = 0;
  for (LineReader lines(file, max_request_bytes); lines.next();) ++count;
  return count;
}

int run_requests(const TextModels& models, const TextOptions& options, int64_t total, Ranks& ranks,
                 Reporter& reporter) {
  const InterruptScope scope;
  RequestQueue queue(models, options, {ranks.index(), ranks.count()}, reporter);
  const int64_t round = ranks.count() == 1 ? 1 : results_in_a_round;
  const auto start = std::chrono::steady_clock::now();
  Tally tally;
  {
    Progress progress("Answering requests", total, Progress::Unit::items);
    for (int64_t due = 0; tally.done == due; due += round * ranks.count()) {
      std::string own;
      for (int64_t taken = 0; taken < round; ++taken) {
        const std::optional<RequestQueue::Answer> answer = queue.next();
        if (!answer) break;
        own += (answer->failed ? failed_mark : answered_mark) + answer->line;
      }
      print_in_turn(gather(ranks, std::move(own)), ranks.leads(), tally);
      progress.update(tally.done);
    }
  }
  std::array<double, 2> sums{static_cast<double>(queue.new_tokens()),
                             InterruptScope::requested() ? 1.0 : 0.0};
  ranks.sum(sums);
  const auto [new_tokens, interrupts] = sums;
  if (ranks.leads()) {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    report(fmt::format("[{} of {} requests, {} with an error; output: {:.0f} tokens, {:.1f} tok/s]\n",
                       tally.done, total, tally.failed, new_tokens, new_tokens / time.count()));
    reporter.finish_on_standard_error();
  }
  if (interrupts > 0 && tally.done < total) return interrupted;
  if (tally.done != total) fail("{}: it has changed, or differs between the ranks", options.requests_file);
  return tally.failed > 0 ? failure : success;
}

}  // namespace ck::cli
