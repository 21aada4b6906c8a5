#include "hub/server.hpp"

#include <algorithm>

#include "hub/arrival.hpp"
#include "hub/environment.hpp"
#include "hub/name.hpp"
#include "hub/retries.hpp"
#include "support/error.hpp"
#include "support/json.hpp"

namespace ck::hub {
namespace {

/// A page has 1,000 entries.
constexpr int max_pages = 20;
constexpr size_t max_listing_bytes = 16'000'000;
/// The download goes on without a listing, so it is not worth a long wait.
constexpr int listing_retries = 2;
/// How much is dropped to reach a part of a file, where a server always starts at 0.
constexpr int64_t max_skipped_bytes = 100'000'000;

/// The hub describes a file in the redirect to its store, which may not answer a HEAD request at all.
bool describes_file(const Response& redirect, bool elsewhere) {
  return !redirect.header("x-linked-etag").empty() ||
         (elsewhere && !redirect.header("x-repo-commit").empty() && !redirect.header("etag").empty());
}

std::string_view etag_of(const Response& response) {
  std::string_view etag =
      response.header(response.header("x-linked-etag").empty() ? "etag" : "x-linked-etag");
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  if (etag.size() >= 2 && etag.front() == '"' && etag.back() == '"') etag = etag.substr(1, etag.size() - 2);
  return etag;
}

Description read_description(const Response& response, std::string commit, std::string_view file) {
  Description found{Description::Kind::found, std::move(commit), std::string(etag_of(response))};
  if (!is_commit(found.commit)) {
    fail(
        "{} gave no valid commit for {}, so it does not answer as a hub; check HF_ENDPOINT, and whether a "
        "proxy wants a login",
        endpoint(), file);
  }
  if (!found.etag.empty() && !is_word(found.etag, "._-+=,:"))
    fail("{} gave no valid ETag for {}", endpoint(), file);
  // Xet's own hash looks like a SHA-256, and its store gives it as the ETag.
  if (is_hash(found.etag) && found.etag != response.header("x-xet-hash")) found.content.hash = found.etag;
  found.content.size = leading_count(response.header("x-linked-size"));
  // A redirect's length is its own, and some servers give 0 for any HEAD request.
  if (!found.content.size && response.succeeded() && response.length() != 0)
    found.content.size = response.length();
  return found;
}

/// What the server has to say of an error, fit for a terminal.
std::string own_words(const Response& response) {
  std::string words(response.header("x-error-message"));
  if (words.empty()) {
    try {
      words = Json::parse(response.error_body, "").string_or("error", "");
    } catch (const Error&) {
      return {};  // A proxy's page, or nothing.
    }
  }
  std::ranges::replace_if(words, [](char letter) { return letter < ' ' || letter > '~'; }, ' ');
  return words.substr(0, 500);
}

/// Empty for the last page, and none if it cannot be read. The rest of the link is not used, since a mirror
/// may pass on the hub's own address.
std::optional<std::string> next_query(std::string_view links) {
  const size_t relation = links.find("rel=\"next\"");
  if (relation == std::string_view::npos) return "";
  const size_t end = links.rfind('>', relation);
  const size_t start = links.find('?', links.rfind('<', end));
  if (end == std::string_view::npos || start > end) return std::nullopt;
  return std::string(links.substr(start, end - start));
}

}  // namespace

Server::Server(std::string repository) : repository_(std::move(repository)), http_(http_options()) {}

Description Server::describe(std::string_view revision, std::string_view file, Patience patience,
                             bool expected) {
  set_patience(patience);
  Retries retries(patience == Patience::full ? Retries::usual : 0);
  while (true) {
    std::string commit;
    const auto note_commit = [&](const Response& response) {
      if (const std::string_view given = response.header("x-repo-commit"); !given.empty()) commit = given;
    };
    const Response response = http_.head(url(revision, file), [&](const Response& redirect, bool elsewhere) {
      note_commit(redirect);
      // For a listed file, the listing has all that the store could add.
      return describes_file(redirect, elsewhere) || (expected && elsewhere && !commit.empty());
    });
    note_commit(response);
    if (response.failure.empty() && response.status < 400) return read_description(response, commit, file);

    const std::string_view code = response.header("x-error-code");
    const bool not_found = response.status == 404 && (code.empty() || code == "EntryNotFound");
    if (not_found && !expected) {
      if (code.empty() || !is_commit(commit)) return {Description::Kind::unanswered};
      return {Description::Kind::absent, commit};
    }
    const std::string cause = explain(response, revision, file);
    if (!(not_found || may_pass(response)) || !retries.pause(cause, response)) throw Error(cause);
  }
}

std::string Server::list(std::string_view revision, Patience patience) {
  set_patience(patience);
  Retries retries(patience == Patience::full ? listing_retries : 0);
  const std::string address =
      fmt::format("{}/api/models/{}/tree/{}", endpoint(), repository_, escape(revision));
  std::string pages;
  std::optional<std::string> query = "?recursive=true&expand=false";
  for (int count = 0; query && count < max_pages;) {
    std::string page;
    const Response response = http_.get(address + *query, 0, [&](const Response&, std::string_view bytes) {
      page += bytes;
      return pages.size() + page.size() <= max_listing_bytes;
    });
    if (!response.succeeded()) {
      const std::string cause = explain(response, revision, "the list of files");
      if (may_pass(response) && retries.pause(cause, response)) continue;
      // Without an answer, the next question would only wait as long again.
      if (patience == Patience::brief && response.status == 0) throw Error(cause);
      return {};
    }
    pages += (count++ == 0 ? "[" : ",") + page;
    query = next_query(response.header("link"));
    if (query && query->empty()) return pages + "]";
  }
  return {};
}

void Server::download(std::string_view commit, std::string_view file, std::optional<int64_t> size,
                      GrowingFile& partial) {
  set_patience(Patience::full);
  Arrival arrival(std::string(file), size, partial);
  Retries retries;
  int64_t furthest = partial.size();
  while (!arrival.is_complete()) {
    const int64_t offset = partial.size();
    const Response response = arrival.request(http_, url(commit, file));
    if (arrival.is_complete()) return;
    if (response.status == 416 && offset > 0) {
      partial.truncate(0);  // The server's file is shorter than what we have.
      continue;
    }
    if (partial.size() > furthest) {
      furthest = partial.size();
      retries = Retries();
      continue;
    }
    const bool answered = response.status / 100 == 2;
    const std::string cause = answered ? arrival.fault() : explain(response, commit, file);
    const std::string message =
        fmt::format("the download of {} stopped at {}: {}", file, arrival.extent(), cause);
    // The file was described a moment ago, so a 404 is the mirror's fault.
    if (!answered && response.status != 404 && !may_pass(response)) throw Error(message);
    if (!retries.pause(message, response)) fail("{}; run again to resume it", message);
  }
}

std::optional<std::string> Server::read(std::string_view commit, std::string_view file, int64_t offset,
                                        int64_t size) {
  set_patience(Patience::full);
  for (Retries retries;;) {
    std::string bytes;
    std::optional<int64_t> to_skip;
    bool wanted = true;
    const Response response =
        http_.get_part(url(commit, file), offset, size, [&](const Response& head, std::string_view more) {
          if (!to_skip) to_skip = offset - placement_of(head).start.value_or(offset + 1);
          wanted = *to_skip >= 0 && *to_skip <= max_skipped_bytes;
          if (!wanted) return false;
          const int64_t skipped = std::min(*to_skip, std::ssize(more));
          *to_skip -= skipped;
          bytes += more.substr(skipped);
          // A part that ends as it was asked to keeps the connection open.
          return std::ssize(bytes) <= size;
        });
    if (std::ssize(bytes) >= size) {
      bytes.resize(size);
      return bytes;
    }
    if (!wanted || !may_pass(response) || !retries.pause(explain(response, commit, file), response))
      return std::nullopt;
  }
}

std::string Server::url(std::string_view revision, std::string_view file) const {
  std::string address = fmt::format("{}/{}/resolve/{}", endpoint(), repository_, escape(revision));
  for (const fs::path& part : fs::path(file)) address += "/" + escape(part.native());
  return address;
}

void Server::set_patience(Patience patience) {
  http_.options().total_seconds = patience == Patience::brief ? seconds_before_cache() : 0;
}

std::string Server::explain(const Response& response, std::string_view revision, std::string_view file) {
  if (!response.failure.empty()) return fmt::format("cannot reach {}: {}", endpoint(), response.failure);
  const std::string_view code = response.header("x-error-code");
  const std::string_view token_advice =
      http_.options().token.empty() ? "set HF_TOKEN" : "check that your token is valid and has access";
  std::string text;
  if (code == "RevisionNotFound") {
    text = fmt::format("there is no revision '{}' (404)", revision);
  } else if (code == "GatedRepo") {
    text = fmt::format("the model is gated ({}): accept its terms at {}/{}, and {}", response.status,
                       endpoint(), repository_, token_advice);
  } else if (response.status == 401 || code == "RepoNotFound") {
    // The hub does not tell strangers whether a private model exists.
    text = fmt::format("there is no such model, or it is private ({}): check the name, or {}",
                       response.status, token_advice);
  } else if (response.status == 403) {
    text = fmt::format("access to {} is denied (403): {}", file, token_advice);
  } else {
    text = fmt::format("{} answered with status {} for {}", endpoint(), response.status, file);
  }
  if (const auto seconds = asked_pause(response); seconds > 0)
    text += fmt::format(", and asks to wait {} s", *seconds);
  if (const std::string words = own_words(response); !words.empty())
    text += fmt::format("; it says \"{}\"", words);
  return text;
}

}  // namespace ck::hub
