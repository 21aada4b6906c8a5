#include "inputs.hpp"

#include <algorithm>
#include <fstream>
#include <set>

#include <boost/json/parse.hpp>

#include "helpers/testing.hpp"
#include "support/json.hpp"

namespace ck::fuzz {
namespace {

std::vector<fs::path> files_in(const fs::path& path, std::string_view extension) {
  if (!fs::is_directory(path)) return {path};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
    if (entry.path().extension() == extension) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

// Messages have spaces, and the names of headers end in "pp".
void add_literals(std::string_view code, std::set<std::string>& words) {
  for (size_t quote = code.find('"'); quote != std::string_view::npos; quote = code.find('"')) {
    code.remove_prefix(quote + 1);
    const std::string_view word = code.substr(0, code.find_first_of("\" \n"));
    if (code.substr(word.size()).starts_with('"') && !word.ends_with(".hpp")) words.emplace(word);
  }
}

}  // namespace

fs::path fixture(std::string_view relative) { return test::fixture(relative); }

std::vector<fs::path> fixtures(std::string_view folder, std::string_view extension) {
  return files_in(fixture(folder), extension);
}

std::string text_of(const fs::path& file) { return read_bytes(file, Json::max_file_bytes); }

json::value json_of(const fs::path& file) { return json::parse(text_of(file)); }

std::vector<std::string> literals_in(const std::vector<std::string>& sources) {
  std::set<std::string> words;
  for (const std::string& source : sources) {
    for (const fs::path& file : files_in(fs::path(CKERNEL_SOURCE) / source, ".cpp"))
      add_literals(text_of(file), words);
  }
  return {words.begin(), words.end()};
}

std::optional<json::object> as_object(std::string_view input) {
  boost::system::error_code error;
  json::value value = json::parse(input, error);
  if (!value.is_object()) return std::nullopt;
  return std::move(value.get_object());
}

std::string content_of(const json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : json::serialize(value);
}

std::string lines_of(const json::value& list) {
  if (!list.is_array()) return content_of(list);
  std::string lines;
  for (const json::value& item : list.get_array()) lines += content_of(item) + "\n";
  return lines;
}

fs::path empty_folder(std::string_view name) {
  static const test::TempDir root;
  fs::path folder = root.path() / name;
  fs::remove_all(folder);
  fs::create_directory(folder);
  return folder;
}

// An OutputFile would wait for the disk.
fs::path write_file(const fs::path& path, std::string_view content) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path);
  file << content << std::flush;
  return path;
}

fs::path write_folder(const json::object& files, std::initializer_list<std::string_view> names) {
  fs::path folder = empty_folder();
  for (const std::string_view name : names) {
    if (const json::value* content = files.if_contains(name)) write_file(folder / name, content_of(*content));
  }
  return folder;
}

}  // namespace ck::fuzz
