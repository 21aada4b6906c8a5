// Every text file that a command reads, as other programs save it, and the mistakes that people make.
#include <boost/json/value.hpp>

#include "cktrain/training.hpp"
#include "support/json_format.hpp"
#include "support/json_parser.hpp"
#include "support/utf8.hpp"

namespace ck::test {
namespace {

using utf8::replace_all;

struct Input {
  const char* file;
  /// It prints a result that depends on the file.
  Words command;
  bool is_json = true;
};

/// A sharded model with all of its companions and some data, under a name that needs quoting.
struct Files : Training {
  Files() {
    fs::copy(fixture("models/llama_sharded"), folder);
    put("generation_config.json", "{\n\"do_sample\": true,\n\"top_k\": 20\n}\n");
    put("tokenizer.json", R"({"model": {"type": "BPE", "merges": [], "unk_token": "a",
        "vocab": {"a": 0, "b": 1, "é": 2, "\n": 3, "\r": 4, " ": 5, "\ufeff": 6}}})");
    put("tokenizer_config.json", "{\n\"bos_token\": \"bé\"\n}\n");
    put("chat_template.jinja", "{{ bos_token }}\n{% for m in messages %}\n{{ m.content }}\nb{% endfor %}\n");
    put("text.txt", "ab é\nba b\n\nab éa\nb\n");
    put("data.jsonl", "{\"text\": \"ab é\"}\n{\"input_ids\": [1, 20, 3]}\n");
    put("limits.json", R"({"cpu": "x", "threads": 2, "fma_gflops": 100, "read_gb_s": 20})");
    put("profile.json", call({"ckrun", folder, "--tokens=1,2", "-n2", "--profile", "--json"}).out);
    BOOST_REQUIRE(call({"ckgraph", "build", folder, "-o", folder / "graph.json"}).code == 0);
  }

  void put(const char* file, std::string_view content) const { write((folder / file).string(), content); }

  std::vector<Input> inputs() const {
    const Words prompt{"-n5", "--seed=1", "--json", "--threads=1"};
    const Words chat = Words{"ckrun", folder, "--prompt=ab"} + prompt;
    const Words train{"cktrain", folder, "--gradients=/dev/null", "--threads=1", "--data"};
    const Words show{"ckgraph",
                     "show",
                     folder,
                     "--profile",
                     folder / "profile.json",
                     "--limits",
                     folder / "limits.json",
                     "-o/dev/stderr"};
    return {{"config.json", chat},
            {"generation_config.json", chat},
            {"tokenizer.json", chat},
            {"tokenizer_config.json", chat},
            {"model.safetensors.index.json", chat},
            {"graph.json", Words{"ckrun", folder / "graph.json", "--prompt=ab"} + prompt},
            {"profile.json", show},
            {"limits.json", show},
            {"data.jsonl", train + Words{folder / "data.jsonl"}},
            {"chat_template.jinja", chat, false},
            {"text.txt", train + Words{folder / "text.txt"}, false},
            {"text.txt", {"ckrun", folder, "--perplexity", folder / "text.txt", "--threads=1"}, false},
            {"text.txt", Words{"ckrun", folder} + prompt, false}};
  }

  /// The file is standard input too.
  Outcome call_with(const Input& input, std::string_view content) const {
    const std::string before = bytes(folder / input.file);
    put(input.file, content);
    Outcome outcome = call(input.command, content);
    put(input.file, before);
    return outcome;
  }

  std::string result_with(const Input& input, std::string_view content) const {
    const Outcome outcome = call_with(input, content);
    BOOST_TEST(outcome.code == 0, outcome.err);
    return outcome.out.empty() ? outcome.err : outcome.out.substr(0, outcome.out.find("prefill_seconds"));
  }

  fs::path folder = path() / "mon modèle";
};

/// Each whole number that follows a colon, such as 20, becomes 20.0e0.
std::string with_exponents(std::string text) {
  for (size_t at = text.find("\": "); at != std::string::npos; at = text.find("\": ", at + 1)) {
    const size_t end = text.find_first_not_of("0123456789", at + 3);
    if (end > at + 3 && text[end] != '.' && text[end] != 'e') text.insert(end, ".0e0");
  }
  return text;
}

boost::json::value with_keys_reversed(boost::json::value value) {
  if (value.is_array()) {
    for (boost::json::value& item : value.get_array()) item = with_keys_reversed(item);
  }
  if (!value.is_object()) return value;
  boost::json::object reversed;
  std::for_each(value.get_object().rbegin(), value.get_object().rend(),
                [&](const auto& member) { reversed[member.key()] = with_keys_reversed(member.value()); });
  return reversed;
}

std::string in_utf16(std::string_view text, bool big_endian) {
  std::string wide;
  for (const char letter : text) wide += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  return wide;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(ordinary_files, Files)

BOOST_AUTO_TEST_CASE(give_the_same_result_however_they_were_saved) {
  for (const Input& input : inputs()) {
    const std::string text = bytes(folder / input.file);
    const std::string expected = result_with(input, text);
    Words forms{"\xEF\xBB\xBF" + replace_all(text, "\n", "\r\n")};
    if (input.is_json) {
      forms.push_back(text.substr(0, text.rfind('}') + 1));
      forms.push_back("\n" + replace_all(text, "\n", "\n \n") + "\n\n");
      forms.push_back(with_exponents(text));
    }
    if (std::string_view(input.file).ends_with(".json"))
      forms.push_back(format_json(with_keys_reversed(parse_json(text))));
    if (input.file == std::string_view("graph.json")) {
      forms.push_back(replace_all(text, R"("op":)", R"("condition": null, "op":)"));
    } else if (input.is_json) {
      forms.push_back(R"({"unknown": [1, {"a": null}], "top_p": null, )" + text.substr(1));
    }
    for (const std::string& form : forms) {
      BOOST_TEST((result_with(input, form) == expected), input.file << " in form " << &form - forms.data());
    }
  }
}

BOOST_AUTO_TEST_CASE(another_encoding_or_a_stand_in_is_named) {
  for (const Input& input : inputs()) {
    const std::string text = bytes(folder / input.file);
    std::vector<std::pair<std::string, const char*>> cases{
        {"\xFF\xFE" + in_utf16(text, false), "not UTF-8"},
        {in_utf16(text, true), "not UTF-8"},
        {"{\"caf\xE9\": 1}\n", "not UTF-8"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer"}};
    if (input.is_json) cases.emplace_back(text.substr(0, text.rfind('}') - 2), "it ends early");
    for (const auto& [content, cause] : cases) {
      const Outcome outcome = call_with(input, content);
      BOOST_TEST(outcome.code == 1, input.file << ": " << cause);
      BOOST_TEST(contains(outcome.err, cause));
      BOOST_TEST((contains(outcome.err, input.file) || contains(outcome.err, "standard input")), outcome.err);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_snapshot_of_links_works_and_a_missing_blob_is_named) {
  const fs::path snapshot = path() / "snapshots" / "commit";
  fs::create_directories(snapshot);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string blob = "blobs/" + std::to_string(fs::hash_value(entry.path()));
    write(blob, bytes(entry.path()));
    fs::create_symlink("../../" + blob, snapshot / entry.path().filename());
  }
  const auto answer = [](const fs::path& name) {
    return call({"ckrun", name, "--prompt=ab", "-n9", "--seed=1"}).out;
  };
  const std::string expected = answer(folder);
  BOOST_TEST(!expected.empty());
  BOOST_TEST(answer(snapshot) == expected);
  BOOST_TEST(answer(snapshot / "config.json") == expected);
  BOOST_TEST(exits_with(1, "or a folder in snapshots/", {"ckrun", path(), "--prompt=a"}));
  fs::remove_all(path() / "blobs");
  BOOST_TEST(exits_with(1, "config.json: it is a link to ../../blobs/", {"ckrun", snapshot, "--prompt=a"}));
}

BOOST_AUTO_TEST_CASE(near_misses_name_their_cause) {
  const auto refuses = [](const char* cause, const fs::path& name) {
    return exits_with(1, cause, {"ckrun", name, "--prompt=a"});
  };
  const std::string gguf = bytes(fixture("gguf/models/llama3/model.gguf"));
  const std::pair<std::string, const char*> gguf_files[] = {
      {"version https://git-lfs.github.com/", "Git LFS pointer"},
      {"<!DOCTYPE html>", "web page"},
      {gguf.substr(0, 100), "download may be incomplete"},
      {gguf.substr(0, gguf.size() - 100), "download may be incomplete"}};
  for (const auto& [content, cause] : gguf_files) BOOST_TEST(refuses(cause, write("model.gguf", content)));
  BOOST_TEST(
      refuses("is not supported", write("mpnet/config.json", R"({"model_type": "mpnet"})").parent_path()));
  fs::remove(folder / "tokenizer.json");
  BOOST_TEST(refuses("there is no tokenizer.json; without a tokenizer, give ids", folder));
  put("tokenizer.model", "");
  BOOST_TEST(refuses("tokenizer.model: it is not a SentencePiece model", folder));

  const fs::path shard =
      folder /
      Json::load(folder / "model.safetensors.index.json").at("weight_map").members()[0].second.string();
  fs::resize_file(shard, fs::file_size(shard) - 1);
  BOOST_TEST(refuses("the file is cut off", folder));
}

BOOST_AUTO_TEST_CASE(a_graph_that_could_not_be_read_again_is_not_written) {
  fs::rename(folder, path() / "caf\xE9");
  BOOST_TEST(exits_with(1, "path is not UTF-8",
                        {"ckgraph", "build", path() / "caf\xE9", "-o", path() / "graph.json"}));
}

BOOST_AUTO_TEST_CASE(printed_json_is_utf8_whatever_a_file_is_called) {
  const Outcome shown = run({program("ckgraph"), "show", folder, "-o", path() / "caf\xE9.html", "--json"});
  BOOST_TEST(contains(shown.out, "caf\uFFFD.html"), shown.out + shown.err);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
