#include "mock_hub.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <fmt/ranges.h>
#include <openssl/sha.h>

#include "hub/retries.hpp"
#include "model/model.hpp"
#include "support/notices.hpp"

namespace ck::test {
namespace {

bool is_in_store(const std::string& file) {
  return file.ends_with(".safetensors") || file.ends_with(".gguf");
}

template <size_t bytes>
std::string hex_digest(auto method, const std::string& text) {
  std::array<unsigned char, bytes> digest{};
  method(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

/// The path within the repository.
std::string file_of(const Request& request) {
  constexpr std::string_view resolve = "/resolve/";
  return request.path.substr(request.path.find('/', request.path.find(resolve) + resolve.size()) + 1);
}

}  // namespace

MockHub::MockHub() {
  for (const char* variable : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN",
                               "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE",
                               "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_DISABLE_SYMLINKS"}) {
    environment_.emplace_back(variable, nullptr);
  }
  environment_.emplace_back("no_proxy", "*");
  environment_.emplace_back("HF_HUB_ETAG_TIMEOUT", "600");
  environment_.emplace_back("HF_HOME", home.path().c_str());
  environment_.emplace_back("HF_ENDPOINT", (server.url() + "/").c_str());
  hub::replace_sleep([this](std::chrono::seconds wait) { pauses.push_back(wait.count()); });
  set_notice_handlers({.on_notice = [this](const std::string& line, Remedy /*remedy*/) { notices += line; }});
  publish("llama");
}

MockHub::~MockHub() {
  hub::replace_sleep({});
  set_notice_handlers({});
}

void MockHub::publish(std::string_view model) {
  files = {{"tokenizer.json", "{}"}};
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("models") / model)) {
    files[entry.path().filename()] = content_of(entry);
  }
}

void MockHub::cache_file(const std::string& file, const std::string& content) const {
  home.write("hub/models--org--tiny/refs/main", first_commit);
  home.write("hub/models--org--tiny/blobs/" + hash(file), content);
  fs::create_directories(snapshot());
  fs::remove(snapshot() / file);
  fs::create_symlink("../../blobs/" + hash(file), snapshot() / file);
}

void MockHub::mark_absent(const std::string& file) const {
  home.write(fmt::format("hub/models--org--tiny/.no_exist/{}/{}", first_commit, file), "");
}

std::string MockHub::hash(const std::string& file) const {
  const std::string& content = files.at(file);
  if (is_in_store(file)) return hex_digest<SHA256_DIGEST_LENGTH>(SHA256, content);
  return hex_digest<SHA_DIGEST_LENGTH>(SHA1, fmt::format("blob {}", content.size()) + '\0' + content);
}

bool MockHub::arrived(const std::string& file) const {
  return fs::exists(snapshot() / file) && content_of(snapshot() / file) == files.at(file);
}

bool MockHub::is_marked_absent(const std::string& file) const {
  return fs::exists(repository() / ".no_exist" / first_commit / file);
}

std::string MockHub::downloads() {
  std::string ranges;
  for (const Request& request : store.take_requests()) ranges += "[" + request.range + "]";
  return ranges;
}

std::string MockHub::requests() {
  std::vector<std::string> all;
  for (const Request& request : server.take_requests()) {
    all.push_back(request.path.starts_with("/api/") ? "list" : request.method + " " + file_of(request));
  }
  return fmt::format("{}", fmt::join(all, ", "));
}

Reply MockHub::answer_listing(const Request& request) const {
  if (!lists_files) return {404};
  std::vector<std::string> entries{R"({"type": "directory", "oid": "", "size": 0, "path": "onnx"})"};
  for (const auto& [file, content] : files) {
    const std::string lfs = fmt::format(R"("{}", "lfs": {{"oid": "{}"}})", std::string(40, 'a'), hash(file));
    entries.push_back(fmt::format(R"({{"type": "file", "path": "{}", "size": {}, "oid": {}}})", file,
                                  listed_sizes.contains(file) ? listed_sizes.at(file) : content.size(),
                                  is_in_store(file) ? lfs : '"' + hash(file) + '"'));
  }
  constexpr std::string_view cursor = "?cursor=";
  const size_t found = request.path.find(cursor);
  const size_t first =
      found == std::string::npos ? 0 : std::stoul(request.path.substr(found + cursor.size()));
  const auto page = std::span(entries).subspan(first, std::min(page_entries, entries.size() - first));
  Reply reply{.body = fmt::format("[{}]", fmt::join(page, ","))};
  if (const size_t next = first + page.size(); next < entries.size()) {
    reply.headers["Link"] = fmt::format(R"(<{}/api/upstream{}{}>; rel="next")", store.url(), cursor, next);
  }
  return reply;
}

Reply MockHub::answer_file(const Request& request) const {
  const std::string file = file_of(request);
  if (!files.contains(file)) return {404, {{"X-Repo-Commit", head}, {"X-Error-Code", "EntryNotFound"}}};
  if (!is_in_store(file))
    return {200, {{"X-Repo-Commit", head}, {"ETag", "W/\"" + hash(file) + '"'}}, files.at(file)};
  return {302,
          {{"Location", store.url() + "/" + file},
           {"X-Repo-Commit", head},
           {"X-Linked-ETag", '"' + hash(file) + '"'},
           {"X-Linked-Size", std::to_string(files.at(file).size())}},
          "Found. Redirecting"};
}

Reply MockHub::answer_hub(const Request& request) const {
  if (request.path.starts_with("/old/tiny/")) return {307, {{"Location", "/org" + request.path.substr(4)}}};
  Reply reply = request.path.starts_with("/api/") ? answer_listing(request) : answer_file(request);
  if (alter_hub) alter_hub(request, reply);
  return reply;
}

Reply MockHub::answer_store(const Request& request) const {
  Reply reply{200, {{"ETag", "\"of-the-store\""}}, files.at(request.path.substr(1))};
  if (!request.range.empty() && store_resumes) {
    const size_t start = std::stoul(request.range.substr(std::string_view("bytes=").size()));
    const size_t size = reply.body.size();
    if (start >= size) return {416};
    const std::string last = request.range.substr(request.range.find('-') + 1);
    const size_t end = last.empty() ? size : std::min(std::stoul(last) + 1, size);
    reply = {206,
             {{"Content-Range", fmt::format("bytes {}-{}/{}", start, end - 1, size)}},
             reply.body.substr(start, end - start)};
  }
  if (alter_store) alter_store(request, reply);
  return reply;
}

void open_tiny() { open_model(tiny); }

}  // namespace ck::test
