// The files that go with a model's weights: its tokenizer, its chat templates and how it generates.
#pragma once

#include <set>

#include <boost/json/fwd.hpp>

#include "model/model.hpp"
#include "text/token.hpp"

namespace ck {

/// The config that gives the model's graph. Empty if there is none, as for a graph that was edited.
fs::path describing_config(const Model& model);

/// Laid out for people to read. The file appears whole.
void write_json(const fs::path& path, const boost::json::value& value);

/// Unlike fs::copy_file it is atomic, and leaves a read-only cache's permissions behind.
void copy_whole_file(const fs::path& from, const fs::path& to);

/// Copies those that `from` has. An empty path has none.
void copy_companions(const fs::path& from, const fs::path& to);

/// If `from` is a GGUF file with a tokenizer, gives the folder `to` that, the templates and the settings.
void copy_gguf_tokenizer(const fs::path& from, const fs::path& to);

/// Names the tokenizer's class in `to` if the config.json in `from` chose it, as `to` may get another or
/// none.
void keep_tokenizer_class(const fs::path& from, const fs::path& to);

/// Gives `to` the model's generation settings, with `ends` among the stop tokens.
void write_generation_config(const Model& model, const fs::path& to, const std::set<TokenId>& ends);

}  // namespace ck
