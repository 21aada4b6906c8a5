// Whatever ends a run early, it keeps its steps.
#include <csignal>
#include <fstream>

#include <fmt/core.h>

#include "cktrain/training.hpp"
#include "support/utf8.hpp"
#include "train/digest.hpp"
#include "train/run/run_folder.hpp"

namespace ck::test {
namespace {

struct Stopping : Training {
  bool has_stepped() const {
    std::error_code absent;
    return fs::file_size(path() / "out/metrics.jsonl", absent) > 0 && !absent;
  }

  /// Does `action` after the first step. The signal that follows it changes nothing.
  Outcome meddle(const Words& words, const std::function<void()>& action, int signal = SIGCONT) const {
    return run_and_signal(words, signal, [&, done = false]() mutable {
      if (done || !has_stepped()) return done;
      action();
      return done = true;
    });
  }

  bool keeps_every_step() const {
    const std::string start = fmt::format(R"({{"step":{},)", metrics("out").size());
    return has_stepped() && bytes("out/cktrain.checkpoint").find(start) != std::string::npos;
  }

  void use_own_copy_with_a_tokenizer() {
    model = path() / "model";
    fs::copy(fixture("records/llama"), model);
    fs::copy(fixture("tokenizers/smollm2/tokenizer.json"), model);
  }

  const Words endless{"--steps=1000000", "--threads=1"};
  const Words slow{slow_backend, "--steps=150", "--batch=4", "--threads=1"};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cktrain_stop, Stopping)

BOOST_AUTO_TEST_CASE(each_signal_that_asks_for_an_end_leaves_a_checkpoint) {
  for (const int signal : {SIGHUP, SIGPIPE, SIGUSR1, SIGUSR2, SIGXCPU}) {
    const Words words = Words{"env", "--default-signal"} + command("out", endless);
    BOOST_TEST(meddle(words, [] {}, signal).code == 128 + signal);
    BOOST_TEST(keeps_every_step());
    fs::remove_all(path() / "out");
  }
  BOOST_TEST(meddle(Words{"nohup"} + command("out", slow), [] {}, SIGHUP).code == 0);
}

BOOST_AUTO_TEST_CASE(a_reader_of_the_log_may_go_first) {
  const Words piped{"env", "--default-signal", "bash", "-c", R"(set -o pipefail; "$@" 2>&1 | head -1)",
                    "bash"};
  BOOST_TEST(run(piped + command("out", endless)).code == 128 + SIGPIPE);
  BOOST_TEST(keeps_every_step());
}

// As with Ctrl-C on `cktrain 2>&1 | tee log`, where every later line goes to a closed pipe.
BOOST_AUTO_TEST_CASE(ctrl_c_may_end_the_reader_of_the_log_too) {
  const Words piped{"env", "--default-signal", "bash", "-c", R"(exec "$@" > >(head -1) 2>&1)", "bash"};
  const int code = meddle(piped + command("out", endless), [] {}, SIGINT).code;
  BOOST_TEST((code == 128 + SIGINT || code == 128 + SIGPIPE));  // A line of progress may come first.
  BOOST_TEST(keeps_every_step());
}

BOOST_AUTO_TEST_CASE(a_failed_export_is_resumed_without_a_step) {
  train("unbroken", slow);
  const fs::path obstacle = path() / "out/model.safetensors";
  const Outcome outcome = meddle(command("out", slow), [&] { fs::create_directory(obstacle); });
  BOOST_TEST(outcome.code == 1);
  BOOST_TEST(contains(outcome.err, "as it was after step 150"));
  fs::remove(obstacle);
  BOOST_TEST(exits_with(0, "resumed after step 150", command("out", slow + Words{"--resume"})));
  BOOST_TEST(same_runs("out", "unbroken"));
}

BOOST_AUTO_TEST_CASE(the_base_may_be_removed_after_the_first_step) {
  use_own_copy_with_a_tokenizer();
  BOOST_TEST(meddle(command("out", slow), [&] { fs::remove_all(model); }).code == 0);
  BOOST_TEST(call({"ckrun", path() / "out", "--prompt=a", "-n1"}).code == 0);
}

BOOST_AUTO_TEST_CASE(data_that_changes_stops_the_run_before_it_is_learnt) {
  train("unbroken", slow);
  const std::string records = bytes(data);
  const Outcome outcome = meddle(command("out", slow), [&] {
    std::fstream file(data);
    file.seekp(static_cast<std::streamoff>(records.find(']') - 1));
    file.put(records[records.find(']') - 1] == '1' ? '2' : '1');
  });
  BOOST_TEST(outcome.code == 1);
  BOOST_TEST(contains(outcome.err, "data.jsonl: the file has changed during the run, from line 1 on"));
  BOOST_TEST(keeps_every_step());
  write("data.jsonl", records);
  train("out", slow + Words{"--resume"});
  BOOST_TEST(same_runs("out", "unbroken"));
}

BOOST_AUTO_TEST_CASE(a_run_that_began_under_earlier_rules_for_its_data_goes_on) {
  use_own_copy_with_a_tokenizer();
  data = write("texts.jsonl", R"({"text": "the cat sat on the mat"})");
  meddle(command("out", endless), [] {}, SIGTERM);
  write("texts.jsonl", R"({"text": "other tokens, and many more of them than before"})");
  const Words resume = command("out", endless + Words{"--resume"});
  BOOST_TEST(exits_with(1, "the data, as tokens, differs", resume));

  const std::string stored = bytes("out/cktrain.checkpoint");
  const size_t begin = stored.find('\n') + 1;
  const size_t end = stored.find('\n', begin);
  const std::string state =
      utf8::replace_all(stored.substr(begin, end - begin), R"("data_rules":3,)", R"("data_rules":2,)");
  write("out/cktrain.checkpoint",
        fmt::format("{}{}\n{}{}", stored.substr(0, begin), state, Digest().add(state).hex(),
                    stored.substr(end + 1 + Digest::digits)));
  const size_t steps = metrics("out").size();
  const Outcome outcome = run_and_signal(resume, SIGTERM, [&] { return metrics("out").size() > steps + 1; });
  BOOST_TEST(contains(outcome.err, "gives other tokens than in the release that began this run"));
  BOOST_TEST((keeps_every_step() && metrics("out").size() > steps));
}

BOOST_AUTO_TEST_CASE(a_disk_without_room_is_refused) {
  const RunFolder folder(path() / "out", false);
  folder.require_room(1000);
  BOOST_TEST(
      fails_with("need 1.2 EB, but the disk has only", [&] { folder.require_room(int64_t{1} << 60); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
