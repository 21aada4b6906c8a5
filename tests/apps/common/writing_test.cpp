// What the commands leave behind when they cannot write.
#include <sys/stat.h>

#include <csignal>

#include <fmt/format.h>

#include "cktrain/training.hpp"
#include "ir/structure.hpp"
#include "model/model.hpp"

namespace ck::test {
namespace {

struct Writers : Training {
  Writers() { fs::create_directory(folder); }

  /// Each writes more than 1 kB: to `out`, or into the folder.
  std::vector<Words> commands() const {
    return {{"ckgraph", "build", model, "-o", out},
            {"ckgraph", "lower", model, "--mode=decode", "-o", out},
            {"ckgraph", "show", model, "-o", out},
            {"ckgraph", "einsum", "ab,bc,cd->ad", "--dims=a=2,b=3,c=4,d=5", "-o", out},
            {"ckgraph", "emit", model, "--backend=hlir", "--format=mlir", "--force", "-o", folder},
            {"ckrun", model, "--tokens=1,2,3", "--logits", out},
            {"cktrain", model, "--data", data, "--gradients", out}};
  }

  /// Runs the command after a shell has done `setup`.
  static Outcome call_after(const std::string& setup, Words words) {
    words.front() = program(words.front());
    return run(Words{"sh", "-c", setup + "; exec \"$@\"", "sh"} + words);
  }

  /// Makes a pipe of the descriptor, and closes the other end.
  std::string closed_pipe(int descriptor) const {
    const std::string fifo = path() / "pipe";
    mkfifo(fifo.c_str(), S_IRWXU);
    return "exec 5<>'" + fifo + "' " + std::to_string(descriptor) + ">'" + fifo + "' 5<&-";
  }

  bool holds_only_out() const {
    return fs::exists(out) && std::distance(fs::directory_iterator(folder), {}) == 1;
  }

  fs::path folder = path() / "folder";
  /// Without an extension, so that it suits every format.
  fs::path out = folder / "result";
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(writing, Writers)

BOOST_AUTO_TEST_CASE(a_full_disk_leaves_the_old_file_and_no_other) {
  for (const Words& words : commands()) {
    out = folder / (words[1] == "emit" ? "weights.safetensors" : "result");
    write(out.string(), "old");
    const Outcome outcome = call_after("ulimit -f 1", words);
    BOOST_TEST(outcome.code == 1, words[1]);
    BOOST_TEST(contains(outcome.err, "cannot write: File too large"));
    BOOST_TEST((holds_only_out() && bytes(out) == "old"), words[1]);
    fs::remove(out);
  }
}

BOOST_AUTO_TEST_CASE(a_full_disk_leaves_whole_lines_of_metrics) {
  const Words words = command("run", {"--steps=100", "--batch=1"});
  BOOST_TEST(contains(call_after("ulimit -f 4", words).err, "metrics.jsonl: cannot write"));
  BOOST_TEST(bytes("run/metrics.jsonl").ends_with("}\n"));
}

BOOST_AUTO_TEST_CASE(a_result_that_cannot_be_printed_is_no_success) {
  const Words printers[] = {{"ckrun", model, "--tokens=1", "-n2", "--logits", out},
                            {"ckgraph", "lower", model, "--mode=decode", "--json", "-o", out},
                            {"cktrain", model, "--data", data, "--gradients", out},
                            {"ckconform", "--backend=scalar", "--op=add", "--suite=small"}};
  for (const Words& words : printers) {
    const Outcome full = call_after("exec >/dev/full", words);
    BOOST_TEST(full.code == 1);
    BOOST_TEST(contains(full.err, "cannot write to standard output: No space left"));
    BOOST_TEST(call_after(closed_pipe(1), words).code == 128 + SIGPIPE);
    BOOST_TEST(holds_only_out(), words[0]);
  }
}

BOOST_AUTO_TEST_CASE(a_warning_that_cannot_be_printed_leaves_no_part_of_a_file) {
  const std::string config = write("bare/config.json", bytes(fs::path(model) / "config.json"));
  const std::string rest = R"("cpu": "another", "threads": 1, "profile": [
      {"mode": "decode", "op": "add", "kernel": "k", "calls": 1, "seconds": 1, "gflops": 1, "gb_s": 1}])";
  const size_t parameters = parameter_count(open_model(config).graph);
  const std::string profile =
      write("profile.json", fmt::format(R"({{"parameters": {}, {}}})", parameters, rest));
  const Words warners[] = {{"ckgraph", "emit", config, "--backend=hlir", "--format=mlir", "-o", folder},
                           {"ckgraph", "show", config, "--profile", profile, "-o", out}};
  for (const Words& words : warners) {
    BOOST_TEST(call_after(closed_pipe(2), words).code == 128 + SIGPIPE);
    BOOST_TEST(fs::is_empty(folder), words[1]);
  }
  for (const Words& words : warners) BOOST_TEST(call_after("exec 2>/dev/full", words).code == 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
