#include "formats/safetensors.hpp"

#include <random>

#include <fmt/core.h>

#include "helpers/testing.hpp"
#include "support/error.hpp"

namespace ck::test {
namespace {

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string text_of(const Tensor& tensor) { return bytes_of(tensor.bytes); }

std::string file_with(const std::string& header, const std::string& data) {
  return bytes_of<uint64_t>({header.size()}) + header + data;
}

std::string entry(std::string_view name, std::string_view dtype, std::string_view shape,
                  std::string_view span) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{}]}})", name, dtype, shape, span);
}

std::string one_tensor(std::string_view dtype, std::string_view shape, std::string_view span,
                       const std::string& data) {
  return file_with("{" + entry("t", dtype, shape, span) + "}", data);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(safetensors)

BOOST_AUTO_TEST_CASE(what_the_reference_library_wrote_survives_a_round_trip) {
  const TempDir dir;
  ByName<Tensor> tensors = read_tensors(fixture("models/llama/expected.safetensors"));
  BOOST_TEST((tensors.at("logits").shape == Shape{41, 101} && tensors.at("prompt").dtype == DType::int32));
  tensors.merge(read_tensors(fixture("models/llama/model.safetensors")));
  tensors["a \"scalar\""] = {DType::fp16, {}, std::vector<std::byte>(2)};
  tensors["empty"] = {DType::fp32, {0, 3}};
  write_tensors(dir.path() / "copy", tensors);

  const ByName<Tensor> copy = read_tensors(dir.path() / "copy");
  BOOST_TEST(copy.size() == tensors.size());
  for (const auto& [name, stored] : list_safetensors(dir.path() / "copy")) {
    const Tensor& original = tensors.at(name);
    BOOST_TEST((stored.dtype == original.dtype && stored.shape == original.shape));
    BOOST_TEST((copy.at(name).bytes == original.bytes));
    BOOST_TEST(stored.offset % byte_size(original.dtype, 1) == 0);
  }
}

BOOST_AUTO_TEST_CASE(an_unpadded_header_is_valid_and_int64_is_narrowed) {
  const TempDir dir;
  const fs::path path = dir.write("t", one_tensor("I64", "2", "0,16", bytes_of<int64_t>({-7, 1 << 30})));
  BOOST_TEST(list_safetensors(path).at("t").offset % 2 == 1);
  BOOST_TEST(text_of(read_tensors(path).at("t")) == bytes_of<int32_t>({-7, 1 << 30}));
}

BOOST_AUTO_TEST_CASE(bad_files_are_refused_with_the_cause) {
  const std::string four = "abcd";
  const std::vector<std::pair<std::string, std::string_view>> cases{
      {"", "cut off"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"GGUF\3\1\1\1", "it is a GGUF file"},
      {"PK\3\4 archive", "PyTorch or zip archive"},
      {"<!DOCTYPE html>", "web page"},
      {std::string(16, '\xFF'), "not a safetensors file"},
      {file_with("{    }", "").substr(0, 11), "cut off"},
      {file_with("[]", ""), "expected an object"},
      {file_with("{", ""), "not valid JSON"},
      {one_tensor("F32", "1000,1000", "0,4", four), "takes 4000000 bytes, but its offsets span 4"},
      {one_tensor("F32", "4294967296,4294967296", "0,0", ""), "too large"},
      {one_tensor("F32", "-1", "0,4", four), "outside the range"},
      {one_tensor("F32", "1", "4,0", four), "outside the range"},
      {one_tensor("F32", "1", "4", four), "two numbers"},
      {one_tensor("F32", "2", "0,8", four), "cut off"},
      {one_tensor("I8", "1", "0,9223372036854775807", four), "cut off"},
      {one_tensor("F32", "1", "4,8", four + four), "follows a gap"},
      {one_tensor("F32", "1", "0,4", four + four), "4 bytes follow the last tensor"},
      {file_with("{" + entry("a", "F32", "1", "0,4") + "," + entry("b", "F16", "1", "2,4") + "}", four),
       "'b' overlaps"},
      {one_tensor("F8_E4M3", "4", "0,4", four), "tensor 't': F8_E4M3 is not supported"},
      {one_tensor("I64", "1", "0,8", bytes_of<int64_t>({int64_t{1} << 31})), "does not fit int32"},
  };
  const TempDir dir;
  for (const auto& [content, cause] : cases) {
    const fs::path path = dir.write("bad", content);
    BOOST_TEST(fails_with(cause, [&] { read_tensors(path); }));
    BOOST_TEST(fails_with(path.string(), [&] { read_tensors(path); }));
  }
}

BOOST_AUTO_TEST_CASE(a_damaged_header_is_refused_or_stays_within_the_file) {
  const TempDir dir;
  const std::string header =
      "{" + entry("a", "F32", "2,3", "0,24") + "," + entry("b", "I64", "1", "24,32") + "}";
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string damaged = header;
    const size_t place = damaged.find_first_of("0123456789", random() % (header.size() - 6));
    damaged.replace(place, random() % 2, std::to_string(random() >> random() % 32));
    const fs::path path = dir.write("damaged", file_with(damaged, std::string(32, '\0')));
    try {
      size_t bytes = 0;
      for (const auto& tensor : read_tensors(path)) bytes += tensor.second.bytes.size();
      BOOST_TEST(bytes <= 32);
    } catch (const Error&) {
      ++refused;
    }
  }
  BOOST_TEST(refused > 250);
}

BOOST_AUTO_TEST_CASE(a_shard_index_stays_in_its_folder_and_tells_the_truth) {
  const TempDir dir;
  const fs::path outside = dir.write("outside", one_tensor("F32", "1", "0,4", "abcd"));
  fs::create_directory(dir.path() / "model");
  fs::create_symlink("../outside", dir.path() / "model/link");
  fs::copy(outside, dir.path() / "model/copy");
  const auto list = [&](const std::string& map) {
    return list_shards(dir.write("model/index.json", R"({"weight_map": {)" + map + "}}"));
  };
  BOOST_TEST(list(R"("t": "link")").contains("t"));
  const std::vector<std::pair<std::string, std::string_view>> cases{
      {R"("t": "../outside")", "own folder"},
      {R"("t": ")" + outside.string() + '"', "own folder"},
      {R"("t": "link\u0000x")", "own folder"},
      {R"("t": "absent")", "absent: cannot open"},
      {R"("u": "link")", "weight_map.u: link does not hold this tensor"},
      {R"("t": "link", "u": "copy")", "'t' is in two shards"},
  };
  for (const auto& bad : cases) BOOST_TEST(fails_with(bad.second, [&] { list(bad.first); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
