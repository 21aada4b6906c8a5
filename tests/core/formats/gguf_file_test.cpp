// The GGUF container and its types. tools/fixtures/make_gguf_fixtures.py writes the files.
#include "formats/gguf/file.hpp"
#include "helpers/gguf_bytes.hpp"
#include "helpers/testing.hpp"

namespace ck::test {
namespace {

std::vector<std::byte> read_as(const StoredTensors& checkpoint, const std::string& tensor, DType dtype) {
  const Shape& shape = checkpoint.at(tensor).shape;
  std::vector<std::byte> bytes(byte_size(dtype, element_count(shape)));
  checkpoint.open({.name = tensor, .dtype = dtype}, shape)(0, shape[0], bytes.data());
  return bytes;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(gguf_container)

using gguf::ValueType;
using namespace gguf_bytes;

BOOST_AUTO_TEST_CASE(every_type_has_the_bits_that_the_gguf_package_gives) {
  const auto types = gguf::checkpoint_of(gguf::File::read(fixture("gguf/types.gguf")));
  for (const std::string type :
       {"F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K"}) {
    BOOST_TEST((read_as(*types, type, DType::fp32) == read_as(*types, type + ".values", DType::fp32)), type);
  }
  BOOST_TEST((read_as(*types, "floats", DType::q8_0) == read_as(*types, "floats.Q8_0", DType::q8_0)));
  BOOST_TEST((read_as(*types, "floats", DType::q4_0) == read_as(*types, "floats.Q4_0", DType::q4_0)));
  BOOST_TEST(fails_with("is Q6_K, which cannot be converted to q3_k",
                        [&] { read_as(*types, "Q6_K", DType::q3_k); }));
}

BOOST_AUTO_TEST_CASE(types_of_few_bits_and_of_tables_have_the_bits_that_the_gguf_package_gives) {
  const auto types = gguf::checkpoint_of(gguf::File::read(fixture("gguf/level_types.gguf")));
  for (const std::string type : {"Q2_K", "Q3_K", "IQ4_NL", "IQ4_XS", "MXFP4", "IQ3_S", "IQ3_XXS", "IQ2_S",
                                 "IQ2_XS", "IQ2_XXS", "IQ1_S", "IQ1_M"}) {
    for (const DType dtype : {DType::fp32, DType::bf16})
      BOOST_TEST((read_as(*types, type, dtype) == read_as(*types, type + ".values", dtype)), type);
  }
}

BOOST_AUTO_TEST_CASE(what_the_specification_allows_is_read_though_ggml_does_not_write_it) {
  std::string header = "GGUF" + bytes_of(3U) + bytes_of(uint64_t{1}) + bytes_of(uint64_t{2});
  header += text_of("some.lists") + bytes_of(ValueType::array) + nested_lists(3);
  header += text_of("general.alignment") + bytes_of(ValueType::u32) + bytes_of(200U);
  header += text_of("t") + bytes_of(1U) + bytes_of(uint64_t{1}) + bytes_of(0U) + bytes_of(uint64_t{0});
  header.resize(200);
  const TempDir dir;
  const gguf::File file = gguf::File::read(dir.write("m.gguf", header + bytes_of(1.5F)));
  BOOST_TEST(file.tensors.at("t").offset == 200);
  BOOST_TEST(fails_with("expected a list of strings", [&] { file.metadata.at("some.lists").strings(); }));
}

BOOST_AUTO_TEST_CASE(blocks_of_another_quantization_version_are_refused) {
  gguf::File file = gguf::File::read(fixture("gguf/models/llama_k/model.gguf"));
  const std::string key = "general.quantization_version";
  file.metadata.entries[key] = {key, ValueType::u32, false, bytes_of(2U)};
  BOOST_TEST((gguf::checkpoint_of(file) != nullptr));
  file.metadata.entries[key].bytes = bytes_of(3U);
  BOOST_TEST(fails_with("only version 2", [&] { gguf::checkpoint_of(file); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
