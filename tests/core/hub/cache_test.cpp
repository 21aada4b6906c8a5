// The cache: what other programs left in it, and the disks that it may lie on.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <future>
#include <utility>

#include <fmt/core.h>

#include "hub/environment.hpp"
#include "mock_hub.hpp"
#include "model/model.hpp"
#include "support/descriptor.hpp"
#include "support/notices.hpp"

// These two take the place of libc's, to stand for a disk that has neither.
namespace {
std::atomic<int> disk_error = 0;

bool disk_refuses() {
  if (disk_error != 0) errno = disk_error;
  return disk_error != 0;
}
}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" int flock(int descriptor, int operation) noexcept {
  return disk_refuses() ? -1 : static_cast<int>(syscall(SYS_flock, descriptor, operation));
}

// Its caller is libstdc++, so it must be exported.
extern "C" [[gnu::visibility("default")]] int symlink(const char* target, const char* link) noexcept {
  return disk_refuses() ? -1 : symlinkat(target, AT_FDCWD, link);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace ck::test {

BOOST_FIXTURE_TEST_SUITE(shared_cache, MockHub)

BOOST_AUTO_TEST_CASE(the_token_and_the_links_can_be_turned_off) {
  const ScopedEnv token("HF_TOKEN", "secret");
  const ScopedEnv no_token("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
  const ScopedEnv no_links("HF_HUB_DISABLE_SYMLINKS", "1");
  open_tiny();
  for (const Request& request : server.take_requests()) BOOST_TEST(request.authorization.empty());
  BOOST_TEST((arrived() && !fs::is_symlink(snapshot() / "model.safetensors")));
  BOOST_TEST(fs::is_empty(repository() / "blobs"));
  BOOST_TEST(content_of(home.path() / "hub/CACHEDIR.TAG")
                 .starts_with("Signature: 8a477f597d28d172789f06886806bc55"));
}

BOOST_AUTO_TEST_CASE(the_environment_places_the_cache) {
  const ScopedEnv user("HOME", "/user");
  const ScopedEnv no_home("HF_HOME", nullptr);
  const ScopedEnv no_caches("XDG_CACHE_HOME", "");
  BOOST_TEST(hub::cache_folder() == "/user/.cache/huggingface/hub");
  const ScopedEnv caches("XDG_CACHE_HOME", "/caches");
  BOOST_TEST(hub::cache_folder() == "/caches/huggingface/hub");
  const ScopedEnv hub_home("HF_HOME", "~/hf");
  BOOST_TEST(hub::cache_folder() == "/user/hf/hub");
  const ScopedEnv cache("HF_HUB_CACHE", "/models");
  BOOST_TEST(hub::cache_folder() == "/models");
  const ScopedEnv unset("UNSET", nullptr);
  const ScopedEnv unexpanded("HF_HUB_CACHE", "$HOME/a${XDG_CACHE_HOME}b/$UNSET/${HOME/$");
  BOOST_TEST(hub::cache_folder() == "/user/a/cachesb/$UNSET/${HOME/$");
}

BOOST_AUTO_TEST_CASE(a_second_download_waits_for_the_first_and_uses_its_file) {
  std::promise<void> waiting;
  set_notice_handlers(
      {.on_notice = [&](const std::string& /*line*/, Remedy /*remedy*/) { waiting.set_value(); }});
  std::future<void> second;
  {
    const GrowingFile first(home.path() / "hub/.locks/models--org--tiny" /
                            (hash("model.safetensors") + ".lock"));
    first.lock();
    second = std::async(std::launch::async, open_tiny);
    BOOST_TEST((waiting.get_future().wait_for(std::chrono::minutes(1)) == std::future_status::ready));
    home.write(weights_blob(), files.at("model.safetensors"));
  }
  second.get();
  BOOST_TEST(downloads().empty());
  BOOST_TEST(arrived());
}

BOOST_AUTO_TEST_CASE(a_disk_needs_neither_locks_nor_links) {
  for (const int cause : {ENOSYS, ENOLCK, EOPNOTSUPP, EPERM}) {
    clear_cache();
    // Without a lock, it may be growing still.
    const fs::path others = home.write(weights_blob() + ".incomplete", "12345");
    disk_error = cause;
    BOOST_CHECK_NO_THROW(open_tiny());
    disk_error = 0;
    BOOST_TEST((arrived() && !fs::is_symlink(snapshot() / "model.safetensors")));
    BOOST_TEST(content_of(others) == "12345");
    fs::remove(others);
    BOOST_TEST(fs::is_empty(repository() / "blobs"));
  }
}

BOOST_AUTO_TEST_CASE(a_cache_of_other_programs_serves_offline_and_when_the_hub_is_down) {
  {
    const ScopedEnv offline("HF_HUB_OFFLINE", "1");
    BOOST_TEST(fails_with("config.json is not in the cache", open_tiny));
  }
  for (const auto& [file, content] : files) cache_file(file, content);
  for (const char* file : {"generation_config.json", "tokenizer_config.json", "special_tokens_map.json"}) {
    if (!files.contains(file)) mark_absent(file);
  }
  {
    const ScopedEnv offline("HF_HUB_OFFLINE", "True");
    open_tiny();
    BOOST_TEST(contains(std::exchange(notices, ""), "may not be all: chat_template.jinja"));
    mark_absent("chat_template.jinja");
    open_tiny();
    BOOST_TEST(requests() == "");
  }
  alter_hub = [](const Request&, Reply& reply) { reply = {503}; };
  open_tiny();
  BOOST_TEST(server.take_requests().size() == 2);
  BOOST_TEST((pauses.empty() && notices.empty()));

  const std::string listing = fmt::format("hub/models--org--tiny/trees/{}.json", first_commit);
  home.write(listing, "{");
  open_tiny();
  BOOST_TEST(server.take_requests().size() == 2);
  home.write(listing, R"({"format_version": 1, "files": {"config.json": {}, "tokenizer.json": {}}})");
  open_tiny();
  BOOST_TEST(requests() == "");
}

BOOST_AUTO_TEST_CASE(a_cache_that_cannot_be_written_serves_as_it_is) {
  for (const auto& [file, content] : files) cache_file(file, content);
  files["chat_template.jinja"] = "template";
  // Permissions would not stop root.
  home.write("hub/models--org--tiny/.ckernel", "not a folder");
  open_tiny();
  BOOST_TEST(requests() == "");
  BOOST_TEST(contains(notices, "the cache is read-only"));
}

BOOST_AUTO_TEST_CASE(a_file_that_was_wrongly_marked_as_absent_comes_back) {
  for (const bool listed : {false, true}) {
    lists_files = listed;
    clear_cache();
    publish("llama");
    for (const auto& [file, content] : files) cache_file(file, content);
    files["chat_template.jinja"] = "template";
    mark_absent("chat_template.jinja");
    open_tiny();
    BOOST_TEST((arrived("chat_template.jinja") && !is_marked_absent("chat_template.jinja")));
    if (listed) BOOST_TEST(requests() == "list, HEAD chat_template.jinja, GET chat_template.jinja");
    requests();
    open_tiny();
    BOOST_TEST(requests() == "");
  }
}

BOOST_AUTO_TEST_CASE(a_damaged_file_in_the_cache_is_replaced_or_else_refused) {
  for (const std::string damaged : {"model.safetensors", "config.json"}) {
    clear_cache();
    for (const auto& [file, content] : files) cache_file(file, content);
    const std::string zeros(files.at(damaged).size(), '\0');
    cache_file(damaged, zeros);
    {
      const ScopedEnv offline("HF_HUB_OFFLINE", "1");
      BOOST_TEST(fails_with(damaged + " is damaged or was edited", open_tiny));
    }
    open_tiny();
    BOOST_TEST(arrived(damaged));
    BOOST_TEST(content_of(repository() / ".ckernel" / first_commit / "replaced" / damaged) == zeros);
  }
}

BOOST_AUTO_TEST_CASE(a_file_is_read_again_only_when_it_has_changed_and_a_users_copy_is_left_alone) {
  open_tiny();
  const fs::path blob = repository() / "blobs" / hash("tokenizer.json");
  const fs::file_time_type time = fs::last_write_time(blob);
  cache_file("tokenizer.json", "[]");
  fs::last_write_time(blob, time);
  open_tiny();
  BOOST_TEST(!arrived("tokenizer.json"));
  fs::last_write_time(blob, time + std::chrono::seconds(2));
  open_tiny();
  BOOST_TEST(arrived("tokenizer.json"));

  fs::remove(snapshot() / "tokenizer.json");
  home.write(fs::relative(snapshot(), home.path()).string() + "/tokenizer.json", "edited");
  open_tiny();
  BOOST_TEST(content_of(snapshot() / "tokenizer.json") == "edited");
}

BOOST_AUTO_TEST_CASE(a_damaged_blob_is_not_shared_with_a_new_commit) {
  home.write(weights_blob(), std::string(files.at("model.safetensors").size(), '\0'));
  open_tiny();
  BOOST_TEST(arrived());
}

BOOST_AUTO_TEST_CASE(a_failed_download_leaves_the_branch_at_its_old_commit) {
  open_model(tiny, {.random_weights = 1});
  head = std::string(40, 'f');
  alter_store = [](const Request&, Reply& reply) { reply = {403}; };
  BOOST_TEST(fails_with("denied", open_tiny));
  BOOST_TEST(content_of(repository() / "refs/main") == first_commit);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
