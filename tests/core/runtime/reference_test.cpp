// Whole models against transformers. tools/fixtures/make_model_fixtures.py makes both the models and the
// answers.
#include "models/reference.hpp"

#include "helpers/testing.hpp"

namespace ck::test {
namespace {

void for_each_model_and_backend(const std::function<void(const Reference&, const std::string&)>& check) {
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("models"))) {
    for (const std::string& backend : usable_backends()) {
      BOOST_TEST_CONTEXT(entry.path().filename() << " on " << backend) {
        check(Reference(entry.path()), backend);
      }
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(against_transformers)

BOOST_AUTO_TEST_CASE(fp32_gives_the_same_logits_and_greedy_tokens) {
  for_each_model_and_backend([](const Reference& reference, const std::string& backend) {
    const auto engine = engine_for(open_model(reference.folder, {.dtype = DType::fp32}), backend);
    Sequence whole(*engine, {});
    BOOST_TEST(reference.error_of(whole) < 1e-4);
    Sequence chunked(*engine, {.chunk = 17});
    BOOST_TEST(greedy_tokens(chunked, reference.prompt(), reference.greedy().size()) == reference.greedy(),
               boost::test_tools::per_element());
  });
}

BOOST_AUTO_TEST_CASE(scaled_rope_reaches_beyond_max_position_embeddings) {
  for (const char* name : {"yarn", "linear"}) {
    const Reference reference(fixture("long_context") / name);
    const auto engine = engine_for(open_model(reference.folder), "scalar");
    Sequence whole(*engine, {});
    BOOST_TEST(reference.error_of(whole) < 1e-4, name);
    Sequence stepped(*engine, {});
    BOOST_TEST(greedy_tokens(stepped, reference.prompt(), reference.greedy().size()) == reference.greedy(),
               boost::test_tools::per_element());
  }
}

// The bounds are a few tens of roundings, of 2^-11 for fp16 and of 2^-8 for bf16. AMX multiplies in bf16.
BOOST_AUTO_TEST_CASE(sixteen_bit_weights_and_caches_stay_close) {
  for_each_model_and_backend([](const Reference& reference, const std::string& backend) {
    for (const DType dtype : {DType::fp16, DType::bf16}) {
      const auto engine = engine_for(open_model(reference.folder, {.dtype = dtype}), backend);
      Sequence sequence(*engine, {});
      const bool coarse = dtype == DType::bf16 || backend.starts_with("amx");
      BOOST_TEST(reference.error_of(sequence) < 20 * (coarse ? 0x1p-8 : 0x1p-11), name_of(dtype));
    }
  });
}

// tools/fixtures/make_gguf_fixtures.py makes these. As stored, the cache is fp16 and inputs may be rounded to
// int8.
BOOST_AUTO_TEST_CASE(gguf_files_give_the_logits_of_their_dequantized_weights) {
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("gguf/models"))) {
    const Reference reference(entry.path());
    const fs::path whole = entry.path() / "model.gguf";
    const fs::path file = fs::exists(whole) ? whole : entry.path() / "model-00001-of-00003.gguf";
    const auto error_on = [&](const std::string& backend, const ModelOptions& options) {
      Model model = open_model(file, options);
      Engine engine(std::move(model.graph), model.weights, select_backends(backend));
      Sequence sequence(engine, {});
      return reference.error_of(sequence);
    };
    BOOST_TEST(error_on("scalar", {.dtype = DType::fp32}) < 1e-4, file);
    BOOST_TEST(error_on("scalar", {}) < 20 * 0x1p-11, file);
    for (const std::string& backend : usable_backends()) {
      BOOST_TEST(error_on(backend, {}) < 20 * 0x1p-8, file << " on " << backend);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
