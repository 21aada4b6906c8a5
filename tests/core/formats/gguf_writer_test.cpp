#include <random>

#include "formats/gguf/file.hpp"
#include "formats/gguf/writer.hpp"
#include "helpers/testing.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(gguf_writer)

BOOST_AUTO_TEST_CASE(what_the_gguf_package_wrote_comes_back_however_the_bytes_are_cut) {
  std::mt19937 random(1);
  for (const char* name : {"gguf/types.gguf", "gguf/level_types.gguf", "families/qwen4_exp/model.gguf"}) {
    gguf::File source = gguf::File::read(fixture(name));
    source.metadata.entries.erase("general.alignment");
    std::erase_if(source.metadata.entries,
                  [](const auto& entry) { return entry.second.type == gguf::ValueType::array; });
    std::erase_if(source.tensors, [](const auto& entry) { return !entry.second.dtype; });
    std::vector<gguf::TensorEntry> tensors;
    std::vector<std::byte> data;
    for (const auto& [key, tensor] : source.tensors) {
      const int64_t bytes = tensors.emplace_back(key, *tensor.dtype, tensor.shape).bytes();
      data.resize(data.size() + bytes);
      tensor.read(0, element_count(tensor.shape), &data[data.size() - bytes]);
    }
    const TempDir dir;
    const fs::path path = dir.path() / "copy.gguf";
    gguf::Writer writer(path, source.metadata, tensors);
    for (std::span<const std::byte> rest = data; !rest.empty();) {
      const size_t count = std::min<size_t>(random() % 3000, rest.size());
      writer.write(rest.first(count));
      rest = rest.subspan(count);
    }
    writer.commit();

    BOOST_TEST(std::cmp_equal(fs::file_size(path), gguf::file_size(source.metadata, tensors)));
    const gguf::File copy = gguf::File::read(path);
    for (const auto& [key, entry] : source.metadata.entries) {
      const gguf::Entry& twin = copy.metadata.at(key);
      BOOST_TEST((twin.type == entry.type && twin.is_list == entry.is_list && twin.bytes == entry.bytes),
                 key);
    }
    std::span<const std::byte> rest = data;
    for (const gguf::TensorEntry& tensor : tensors) {
      const StoredTensor& twin = copy.tensors.at(tensor.name);
      BOOST_TEST_REQUIRE((twin.dtype == tensor.dtype && twin.shape == tensor.shape), tensor.name);
      std::vector<std::byte> bytes(tensor.bytes());
      twin.read(0, element_count(twin.shape), bytes.data());
      BOOST_TEST(std::ranges::equal(bytes, rest.first(bytes.size())), tensor.name);
      rest = rest.subspan(bytes.size());
    }
  }
}

BOOST_AUTO_TEST_CASE(what_a_file_cannot_hold_is_refused_and_leaves_nothing) {
  const TempDir dir;
  const auto write = [&](const gguf::TensorEntry& tensor, size_t bytes) {
    gguf::Writer writer(dir.path() / "a.gguf", {}, {&tensor, 1});
    writer.write(std::vector<std::byte>(bytes));
    writer.commit();
  };
  BOOST_TEST(fails_with("no type for fp8", [&] { write({"a", DType::fp8, {32}}, 36); }));
  BOOST_TEST(fails_with("q8_0 of shape [2, 16]", [&] { write({"a", DType::q8_0, {2, 16}}, 34); }));
  BOOST_TEST(fails_with("only 0 of 1", [&] { write({"a", DType::fp32, {2}}, 7); }));
  BOOST_TEST(fails_with("more bytes", [&] { write({"a", DType::fp32, {2}}, 9); }));
  BOOST_TEST(fails_with("32 bits", [] { gguf::Metadata().set_u32("a", -1); }));
  BOOST_TEST(fs::is_empty(dir.path()));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
