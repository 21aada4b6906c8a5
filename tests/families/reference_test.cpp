// Each family against transformers. tools/fixtures/make_family_fixtures.py makes the models and the answers.
// CKERNEL_FAMILY picks the fixtures whose names start so.
#include "models/reference.hpp"

#include <cstdlib>

#include "helpers/testing.hpp"
#include "ir/graph_json.hpp"

namespace ck::test {
namespace {

void for_each_family(const std::function<void(const Reference&)>& check) {
  const char* const wanted =
      std::getenv("CKERNEL_FAMILY");  // NOLINT(concurrency-mt-unsafe): no thread sets any.
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("families"))) {
    if (wanted != nullptr && !entry.path().filename().string().starts_with(wanted)) continue;
    BOOST_TEST_CONTEXT(entry.path().filename()) try {
      check(Reference(entry.path()));
    } catch (const Error& error) {
      BOOST_ERROR(error.what());
    }
  }
}

void check_exact(const Reference& reference, const fs::path& model, const std::string& backend) {
  BOOST_TEST_INFO_SCOPE(model.filename() << " on " << backend);
  const auto engine = engine_for(open_model(model, {.dtype = DType::fp32}), backend);
  Sequence whole(*engine, {});
  BOOST_TEST(reference.error_of(whole) < 1e-4);
  Sequence chunked(*engine, {.chunk = 17});
  BOOST_TEST(greedy_tokens(chunked, reference.prompt(), reference.greedy().size()) == reference.greedy(),
             boost::test_tools::per_element());
}

/// Rounding may turn a near-tie between experts, which spoils that row. So this is the median row's.
double usual_error(const Reference& reference, Sequence& sequence) {
  const Tensor& logits = reference.tensors.at("logits");
  const std::span<const float> expected = values_of<float>(logits);
  const std::vector<float> all = all_logits(sequence, reference.prompt());
  const std::span<const float> actual = std::span(all).last(expected.size());
  std::vector<double> errors;
  const auto vocab = static_cast<size_t>(logits.shape.back());
  for (size_t first = 0; first < expected.size(); first += vocab)
    errors.push_back(relative_rms(actual.subspan(first, vocab), expected.subspan(first, vocab)));
  std::ranges::sort(errors);
  return errors[errors.size() / 2];
}

}  // namespace

BOOST_AUTO_TEST_SUITE(families_against_transformers)

BOOST_AUTO_TEST_CASE(a_graph_file_gives_the_same_logits_and_greedy_tokens_on_every_backend) {
  for_each_family([](const Reference& reference) {
    const TempDir folder;
    write_graph(open_model(reference.folder).graph, folder.path() / "graph.json");
    for (const std::string& backend : usable_backends())
      check_exact(reference, folder.path() / "graph.json", backend);
  });
}

BOOST_AUTO_TEST_CASE(so_do_the_files_of_llama_cpps_converter) {
  for_each_family([](const Reference& reference) {
    for (const fs::directory_entry& entry : fs::directory_iterator(reference.folder)) {
      if (entry.path().extension() == ".gguf")
        check_exact(reference, entry.path(), usable_backends().front());
    }
  });
}

// The bound is a few tens of bf16's roundings.
BOOST_AUTO_TEST_CASE(the_weights_as_stored_stay_close) {
  for_each_family([](const Reference& reference) {
    for (const std::string& backend : usable_backends()) {
      const auto engine = engine_for(open_model(reference.folder), backend);
      Sequence sequence(*engine, {});
      BOOST_TEST(usual_error(reference, sequence) < 20 * 0x1p-8, backend);
    }
  });
}

BOOST_AUTO_TEST_CASE(the_bits_do_not_depend_on_where_a_prompt_is_cut) {
  for_each_family([](const Reference& reference) {
    const auto engine = engine_for(open_model(reference.folder), "scalar");
    Sequence whole(*engine, {});
    Sequence chunked(*engine, {.chunk = 7});
    BOOST_TEST((all_logits(whole, reference.prompt()) == all_logits(chunked, reference.prompt())));
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
