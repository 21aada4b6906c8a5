// Makes seeds from the fixtures, and files from a fuzzer's input.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "support/file.hpp"

namespace ck::fuzz {

namespace json = boost::json;

fs::path fixture(std::string_view relative);
/// The files of this extension at any depth below a folder of the fixtures, in order.
std::vector<fs::path> fixtures(std::string_view folder, std::string_view extension);
std::string text_of(const fs::path& file);
json::value json_of(const fs::path& file);
/// The short string literals in those files and folders of the tree.
std::vector<std::string> literals_in(const std::vector<std::string>& sources);

/// Empty unless the input is a JSON object.
std::optional<json::object> as_object(std::string_view input);
/// A string as it is, and anything else as JSON.
std::string content_of(const json::value& value);
/// The items of a list, each on a line.
std::string lines_of(const json::value& list);

/// A folder in this process's temporary one. Each call empties it.
fs::path empty_folder(std::string_view name = "input");
fs::path write_file(const fs::path& path, std::string_view content);
/// An empty_folder() with those of `names` that are keys of `files`. An input never chooses a path.
fs::path write_folder(const json::object& files, std::initializer_list<std::string_view> names);

}  // namespace ck::fuzz
