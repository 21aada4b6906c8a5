#include <cmath>
#include <csignal>

#include <fmt/core.h>

#include "cktrain/training.hpp"

namespace ck::test {
namespace {

struct TwoRanks : Training {
  /// Over TCP, as between machines, but on the loopback interface alone.
  /// mpirun gets `signal` after the first step.
  Outcome launch(const Words& first, const Words& second, int signal = 0) const {
    const Words mpirun{CKERNEL_MPIRUN, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"};
    const ScopedEnv layer("OMPI_MCA_pml", "ob1");
    const ScopedEnv transport("OMPI_MCA_btl", "tcp,self");
    const ScopedEnv data_interface("OMPI_MCA_btl_tcp_if_include", "lo");
    const ScopedEnv control_interface("OMPI_MCA_oob_tcp_if_include", "lo");
    const ScopedEnv no_remote_shell("OMPI_MCA_plm", "isolated");
    return run_and_signal(mpirun + Words{"-n", "1"} + first + Words{":", "-n", "1"} + second, signal, [&] {
      const fs::path file = path() / "out/metrics.jsonl";
      return fs::exists(file) && metrics("out").size() > 2;
    });
  }
  Outcome launch(const Words& both) const { return launch(both, both); }

  const Words usual{"--dtype=fp32", "--threads=1", "--lr=0.003", "--validation", data};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cktrain_mpi, TwoRanks)

// An epoch's last step has one record, so one rank has none.
BOOST_AUTO_TEST_CASE(two_ranks_match_one_with_the_same_global_batch) {
  const Json one = train("one", usual + Words{"--batch=6", "--steps=12"});
  const Outcome outcome = launch(command("two", usual + Words{"--batch=3", "--steps=12", "--json"}));
  BOOST_REQUIRE_MESSAGE(outcome.code == 0, outcome.err);
  const Json two = Json::parse(outcome.out, "two ranks");
  for (const char* key : {"first_loss", "loss", "validation_loss"}) {
    BOOST_TEST(std::abs(one.at(key).number() - two.at(key).number()) < 1e-4);
  }
  BOOST_TEST(distance("two/model.safetensors", "one/model.safetensors") < 1e-5);
}

BOOST_AUTO_TEST_CASE(ctrl_c_on_one_rank_stops_both_and_they_resume_to_the_same_bits) {
  const Words more = usual + Words{"--batch=2", "--steps=100", "--backend=scalar"};
  BOOST_TEST(launch(command("unbroken", more)).code == 0);
  const Words interrupter{
      "sh", "-c",
      R"((until grep -qs '"step": 3,' "$0"; do kill -0 $$ || exit; done; kill -INT $$) & exec "$@")",
      path() / "out/metrics.jsonl"};
  BOOST_TEST(launch(command("out", more), interrupter + command("out", more)).code == 130);
  BOOST_TEST(exits_with(1, "ranks is 1 here, but 2", command("out", more + Words{"--resume"})));
  BOOST_TEST(contains(launch(command("out", more + Words{"--resume"})).err, "resumed after step"));
  BOOST_TEST(same_runs("out", "unbroken"));
}

// Each rank chooses recomputation by its own memory.
BOOST_AUTO_TEST_CASE(a_run_is_made_longer_to_the_same_bits_though_only_one_rank_recomputes) {
  const Words more{"--threads=1", "--batch=2", "--lr=0.003", "--min-lr=0.003", "--resume"};
  BOOST_TEST(launch(command("at_once", more + Words{"--steps=6"})).code == 0);
  BOOST_TEST(launch(command("out", more + Words{"--steps=3"})).code == 0);
  const Words longer = command("out", more + Words{"--steps=6"});
  BOOST_TEST(launch(longer, longer + Words{"--recompute"}).code == 0);
  BOOST_TEST(same_runs("out", "at_once"));
}

BOOST_AUTO_TEST_CASE(mpirun_passes_on_the_signal_that_the_manual_advises) {
  const Words endless = command("out", usual + Words{"--steps=1000000"});
  BOOST_TEST(launch(endless, endless, SIGUSR1).code == 128 + SIGUSR1);
  BOOST_TEST(
      contains(bytes("out/cktrain.checkpoint"), fmt::format(R"({{"step":{},)", metrics("out").size() - 1)));
}

BOOST_AUTO_TEST_CASE(a_failure_on_one_rank_ends_both) {
  const Outcome outcome = launch(command("out", usual), command("out", usual + Words{"--seed=1"}));
  BOOST_TEST(outcome.code == 1);
  BOOST_TEST(contains(outcome.err, "--seed is 1 here, but 0 in rank 0"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
