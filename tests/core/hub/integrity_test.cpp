// Nothing but the hub's own bytes enters the cache.
#include <random>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "hub/content.hpp"
#include "mock_hub.hpp"
#include "model/model.hpp"
#include "support/error.hpp"

namespace ck::test {

BOOST_FIXTURE_TEST_SUITE(integrity, MockHub)

// From `git hash-object`, sha1sum and sha256sum.
BOOST_AUTO_TEST_CASE(hashes_are_those_of_git_and_of_lfs) {
  for (const char* known :
       {"ce013625030ba8dba906f756967f9e9ca394464a", "f572d396fae9206628714fb2ce00f72e94f2258f",
        "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03"}) {
    BOOST_TEST(hub::Content{known}.is_in(home.write("right", "hello\n"), ""));
    BOOST_TEST(!hub::Content{known}.is_in(home.write("wrong", "hellO\n"), ""));
  }
}

BOOST_AUTO_TEST_CASE(damaged_bytes_are_fetched_again) {
  for (const bool listed : {false, true}) {
    clear_cache();
    lists_files = listed;
    std::set<std::string> damaged;
    const auto damage_once = [&](const Request& request, Reply& reply) {
      if (request.method != "GET" || reply.status != 200 || request.path.starts_with("/api/")) return;
      if (damaged.insert(request.path).second) reply.body.back() ^= 1;
    };
    alter_hub = alter_store = damage_once;
    open_tiny();
    BOOST_TEST((arrived() && arrived("config.json") && arrived("tokenizer.json")));
    BOOST_TEST(downloads() == "[][]");
  }
}

BOOST_AUTO_TEST_CASE(a_file_that_is_always_damaged_is_not_kept) {
  alter_store = [](const Request&, Reply& reply) { reply.body.back() ^= 1; };
  BOOST_TEST(
      fails_with("did not have the hub's hash " + hash("model.safetensors") + " in 3 tries", open_tiny));
  for (const std::string ending : {"", ".incomplete"})
    BOOST_TEST(!fs::exists(home.path() / (weights_blob() + ending)));
  BOOST_TEST(!fs::is_symlink(snapshot() / "model.safetensors"));
}

BOOST_AUTO_TEST_CASE(another_programs_file_with_holes_is_not_believed) {
  const size_t size = files.at("model.safetensors").size();
  for (const size_t left : {size_t{5000}, size, size + 1}) {
    clear_cache();
    home.write(weights_blob() + ".incomplete", std::string(left, '\0'));
    open_tiny();
    BOOST_TEST(arrived());
    BOOST_TEST(downloads() == (left < size ? "[bytes=5000-][]" : "[]"));
  }
}

BOOST_AUTO_TEST_CASE(a_login_page_in_mid_download_costs_nothing_of_what_has_arrived) {
  for (const bool states_length : {false, true}) {
    clear_cache();
    alter_store = [&](const Request& request, Reply& reply) {
      reply.sent_bytes = 1000;
      if (request.range.empty()) return;
      reply = {200, {{"Content-Type", "text/html"}}, "\n<!DOCTYPE html><title>Sign in</title>"};
      reply.states_length = states_length;
    };
    BOOST_TEST(fails_with("the server sent a web page", open_tiny));
    alter_store = nullptr;
    downloads();
    open_tiny();
    BOOST_TEST(downloads() == "[bytes=1000-]");
    BOOST_TEST(arrived());
  }
}

BOOST_AUTO_TEST_CASE(a_file_may_look_like_a_web_page) {
  files["chat_template.jinja"] = "<!-- a comment -->";
  open_tiny();
  BOOST_TEST(arrived("chat_template.jinja"));
}

BOOST_AUTO_TEST_CASE(a_broken_download_resumes_at_once_or_on_the_next_run) {
  alter_store = [](const Request& request, Reply& reply) {
    reply.sent_bytes = request.range == "bytes=2000-" ? 0 : 1000;
  };
  BOOST_TEST(fails_with("model.safetensors stopped at 2000 of", open_tiny));
  BOOST_TEST(downloads().starts_with("[][bytes=1000-][bytes=2000-]"));
  BOOST_TEST(pauses.size() == 5);
  BOOST_TEST(!fs::exists(home.path() / weights_blob()));
  alter_store = nullptr;
  open_tiny();
  BOOST_TEST(downloads() == "[bytes=2000-]");
  BOOST_TEST(arrived());
}

BOOST_AUTO_TEST_CASE(a_server_that_cannot_resume_starts_again) {
  store_resumes = false;
  home.write(weights_blob() + ".incomplete", "12345");
  open_tiny();
  BOOST_TEST(downloads() == "[bytes=5-]");
  BOOST_TEST(arrived());
}

BOOST_AUTO_TEST_CASE(a_file_of_the_wrong_size_is_not_kept) {
  store_resumes = false;
  for (const bool states_length : {true, false}) {
    for (const bool longer : {true, false}) {
      alter_store = [&](const Request&, Reply& reply) {
        reply.body.resize(longer ? reply.body.size() + 1 : reply.body.size() - 1);
        reply.states_length = states_length;
      };
      BOOST_TEST(fails_with(states_length ? "sent a file of"
                            : longer      ? "sent more than"
                                          : "sent no more",
                            open_tiny));
      BOOST_TEST(!fs::exists(home.path() / weights_blob()));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_mirror_with_etags_of_its_own_is_checked_by_the_listing) {
  for (const size_t digits : {0, 12, 40, 64}) {
    clear_cache();
    alter_hub = [&](const Request&, Reply& reply) {
      if (reply.headers.contains("X-Linked-ETag")) reply.headers["X-Linked-ETag"] = std::string(digits, 'e');
    };
    bool damage = true;
    alter_store = [&](const Request&, Reply& reply) {
      if (std::exchange(damage, false)) reply.body.back() ^= 1;
    };
    open_tiny();
    BOOST_TEST(arrived());
    downloads();
    // As if huggingface_hub had filled the cache.
    fs::remove_all(repository() / ".ckernel");
    open_tiny();
    BOOST_TEST(downloads() == "");
  }
}

BOOST_AUTO_TEST_CASE(a_mirror_without_any_hash_serves_and_only_our_own_download_is_resumed) {
  lists_files = false;
  alter_hub = [](const Request&, Reply& reply) {
    if (reply.headers.contains("X-Linked-ETag")) reply.headers["X-Linked-ETag"] = "\"5f3a-1c00.gz\"";
  };
  alter_store = [](const Request& request, Reply& reply) {
    reply.sent_bytes = request.range.empty() ? 1000 : 0;
  };
  home.write("hub/models--org--tiny/blobs/5f3a-1c00.gz.incomplete", std::string(5000, '\0'));
  BOOST_TEST(fails_with("stopped at 1000 of", open_tiny));
  alter_store = nullptr;
  downloads();
  open_tiny();
  BOOST_TEST(downloads() == "[bytes=1000-]");
  BOOST_TEST(arrived());
  BOOST_TEST(contains(notices, "gives no hash for model.safetensors"));
}

BOOST_AUTO_TEST_CASE(a_bare_404_is_not_remembered) {
  files["chat_template.jinja"] = "template";
  int faults = 0;
  alter_hub = [&](const Request& request, Reply& reply) {
    if (request.path.ends_with("chat_template.jinja") && faults-- > 0) reply = {404};
  };
  for (const bool listed : {false, true}) {
    lists_files = listed;
    clear_cache();
    faults = 1;
    open_tiny();
    BOOST_TEST(arrived("chat_template.jinja"));

    clear_cache();
    faults = 100;
    if (listed) {
      BOOST_TEST(fails_with("status 404 for chat_template.jinja", open_tiny));
    } else {
      open_tiny();
      BOOST_TEST(is_marked_absent("added_tokens.json"));
    }
    BOOST_TEST(!is_marked_absent("chat_template.jinja"));
    faults = 0;
    open_tiny();
    BOOST_TEST(arrived("chat_template.jinja"));
  }
}

BOOST_AUTO_TEST_CASE(whatever_faults_come_the_snapshot_has_only_right_files_and_a_calm_run_completes_it) {
  files["chat_template.jinja"] = "template";
  for (uint64_t seed = 0; seed < 30; ++seed) {
    clear_cache();
    lists_files = seed % 2 == 0;
    std::mt19937_64 random(seed);
    alter_hub = alter_store = [&](const Request& request, Reply& reply) {
      const bool has_bytes = !reply.body.empty() && !request.path.starts_with("/api/");
      const uint64_t fault = random() % 16;
      if (fault == 0) reply = {404};
      if (fault == 1) reply = {502, {}, "Bad gateway"};
      if (fault == 2) reply = {200, {}, request.method == "GET" ? "Please sign in" : ""};
      if (fault == 3 && has_bytes) reply.body[random() % reply.body.size()] ^= 4;
      if (fault == 4 && has_bytes) reply.sent_bytes = random() % reply.body.size();
      if (fault == 5) reply.states_length = false;
    };
    try {
      open_tiny();
    } catch (const Error& error) {
      BOOST_TEST_MESSAGE(error.what());
    }
    for (const auto& entry : files) {
      const std::string& file = entry.first;
      BOOST_TEST(((arrived(file) || !fs::exists(snapshot() / file)) && !is_marked_absent(file)),
                 seed << file);
    }
    alter_hub = alter_store = nullptr;
    open_tiny();
    BOOST_TEST((arrived() && arrived("chat_template.jinja") && arrived("tokenizer.json")), seed);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
