#include "service/options.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>

#include "hub/name.hpp"
#include "support/optional_file.hpp"
#include "support/text_file.hpp"

namespace ck::serve {
namespace {

constexpr const char* key_variable = "CKERNEL_API_KEY";

// Never a whole path, which would tell clients of the machine's folders.
std::string usual_name_of(const std::string& source) {
  if (is_hub_name(source)) return source.substr(hub_prefix.size());
  fs::path path = fs::absolute(source).lexically_normal();
  if (!path.has_filename() || path.filename() == "config.json") path = path.parent_path();
  const bool is_model_file = path.extension() == ".gguf" || path.extension() == ".json";
  return is_model_file ? path.stem() : path.filename();
}

NamedSource named_source_of(const std::string& argument) {
  const size_t sign = is_present(argument) ? std::string::npos : argument.find('=');
  if (argument.empty() || sign == 0 || sign == argument.size() - 1)
    throw cli::UsageError(fmt::format("expected a model, or NAME=MODEL, found \"{}\"", argument));
  if (sign == std::string::npos) return {usual_name_of(argument), argument};
  return {argument.substr(0, sign), argument.substr(sign + 1)};
}

void check_names(const ServeOptions& options) {
  std::set<std::string_view> names;
  for (const std::vector<NamedSource>* list : {&options.models, &options.adapters}) {
    for (const auto& [name, source] : *list) {
      about(fmt::format("the name of {}", source), [&] { check_utf8(name); });
      if (!names.insert(name).second)
        throw cli::UsageError(fmt::format("two models are called {}; name one, as in NAME={}", name, source));
    }
  }
}

// No message may quote it.
std::string checked_key(std::string key) {
  if (key.empty()) fail("the key is empty");
  if (!std::ranges::all_of(key, [](char letter) { return letter > ' ' && letter <= '~'; }))
    fail("a key may hold only printable ASCII, and no space");
  return key;
}

std::vector<std::string> keys_in(const fs::path& file) {
  constexpr int64_t max_bytes = 1'000'000;
  std::istringstream lines(read_text(file, max_bytes));
  std::vector<std::string> keys;
  for (std::string line; std::getline(lines >> std::ws, line);) {
    line.erase(line.find_last_not_of(" \t\r") + 1);
    if (!line.starts_with('#')) keys.push_back(about(file.string(), [&] { return checked_key(line); }));
  }
  if (keys.empty()) fail("{}: it holds no key", file.string());
  return keys;
}

/// What the command line says, before it is checked as a whole.
struct Given {
  cli::Arguments models;
  std::string host = "127.0.0.1";
  fs::path key_file;
  bool allows_no_key = false;
  int64_t body_megabytes = http::Limits().body_bytes / 1'000'000;
};

void add_access_options(cli::CommandLine& line, Given& given, ServeOptions& options) {
  Access& access = options.access;
  line.section("Access");
  line.text("host", "ADDRESS", given.host, "Listen here. Default: 127.0.0.1. Beyond loopback it needs a key");
  line.integer("port", options.port, 0, UINT16_MAX, "Default: 8080; 0 takes a free one");
  line.repeated(
      "api-key", "KEY", [&](const std::string& key) { access.keys.push_back(checked_key(key)); },
      "Clients must send this key; may be repeated. Default: $CKERNEL_API_KEY, which ps does not show");
  line.text("api-key-file", "FILE", given.key_file,
            "Clients must send one of this file's lines as their key");
  line.flag("allow-no-key", given.allows_no_key, "Serve anyone who can reach an address beyond loopback");
  line.repeated(
      "allow-host", "NAME", [&](const std::string& name) { access.allow_host(name); },
      "Answer under this name too, as behind a proxy, or * for any; may be repeated");
  line.repeated(
      "allow-origin", "URL", [&](const std::string& url) { access.allow_origin(url); },
      "Let pages of this origin call the server, or * for any; may be repeated");
  line.flag("log-requests", options.logs_requests, "Log each request's route, status and time, but no text");
}

void add_limit_options(cli::CommandLine& line, Given& given, ServeOptions& options) {
  constexpr double day = 86'400;
  http::Limits& limits = options.limits;
  line.section("Limits");
  line.integer("parallel", options.parallel, 1, max_parallel,
               "Answers that a model makes together. Default: 16");
  line.integer("queue", options.queue, 0, cli::max_count, "Further ones that may wait. Default: 256");
  line.integer(
      "context", options.context, 1, cli::max_count,
      "The most tokens of a prompt with its answer. Default: the model's window, as far as memory allows");
  line.integer(
      "cache-tokens", options.cache_tokens, 1, cli::max_count,
      "Positions in a model's KV cache. Default: a context for each answer, as far as memory allows");
  line.integer("max-tokens,n", options.defaults.max_tokens, 0, cli::max_count,
               "For requests that name no limit. Default: the rest of the context");
  line.integer("snapshot-mb", options.snapshot_megabytes, 0, cli::max_count,
               "Memory for snapshots of a hybrid model's state. Default: up to 2000");
  line.integer("max-connections", limits.connections, 1, cli::max_count, "Default: 1024");
  line.integer("max-body-mb", given.body_megabytes, 1, 64, "The size of a request. Default: 16");
  line.real("timeout", limits.timeout_seconds, 0.01, day,
            "Seconds for which a client may be idle, or stall. Default: 60");
  line.real("heartbeat", limits.heartbeat_seconds, 0.01, day,
            "Seconds of silence before a stream gets an empty event. Default: 10");
}

void settle_access(const Given& given, ServeOptions& options) {
  std::vector<std::string>& keys = options.access.keys;
  if (!given.key_file.empty()) std::ranges::move(keys_in(given.key_file), std::back_inserter(keys));
  if (const char* key = std::getenv(key_variable); key != nullptr && keys.empty())
    keys.push_back(about(key_variable, [&] { return checked_key(key); }));
  options.address = http::resolve(given.host);
  options.access.is_loopback = options.address.is_loopback;
  options.access.own_name = given.host;
  if (options.address.is_loopback || !keys.empty() || given.allows_no_key) return;
  throw cli::UsageError(
      fmt::format("other machines can reach {}, so give a key with --api-key, --api-key-file or {}, or else "
                  "--allow-no-key",
                  given.host, key_variable));
}

}  // namespace

std::optional<ServeOptions> read_options(const cli::Arguments& arguments) {
  cli::CommandLine line("ckserve [NAME=]MODEL... [options]",
                        "Serves models over HTTP, with OpenAI's and Anthropic's routes and a chat page.\n"
                        "MODEL is a graph.json, a Hugging Face folder, a GGUF file or hf:ORG/NAME.");
  ServeOptions options;
  Given given;
  line.positionals(given.models);
  add_access_options(line, given, options);
  add_limit_options(line, given, options);
  options.add_speculation_to(line);
  options.weights.add_weight_options_to(line);
  line.repeated(
      "adapter", "[NAME=]DIR",
      [&](const std::string& text) { options.adapters.push_back(named_source_of(text)); },
      "Also serve the first text model with this PEFT LoRA adapter; may be repeated");
  options.compute.add_to(line);
  if (!line.parse(arguments)) return std::nullopt;

  if (given.models.empty()) throw cli::UsageError("a MODEL is needed");
  if (given.models.size() > 1 && !options.weights.options.weights.empty())
    throw cli::UsageError("--weights goes with one MODEL");
  for (const std::string& model : given.models) options.models.push_back(named_source_of(model));
  check_names(options);
  options.limits.body_bytes = given.body_megabytes * 1'000'000;
  settle_access(given, options);
  return options;
}

}  // namespace ck::serve
