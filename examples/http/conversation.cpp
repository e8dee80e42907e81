#include "conversation.hpp"

#include "date.hpp"
#include "request_reader.hpp"

namespace http {
namespace {

constexpr std::size_t much_to_send = std::size_t{64} * 1024;

struct Response {
  Status status;
  std::string content = {};
  std::string_view content_type = "text/plain";
  bool lists_methods = false;
  std::chrono::microseconds work = {};
};

Response respond(const Site& site, const Header& header, std::string_view path) {
  const Verb method = header.method();
  // RFC 9110 §9.1: 501 is for a method that the server does not know, and 405 for a method that the page does not
  // allow.
  if (method == Verb::unknown) return {Status::not_implemented, "the method is unknown\n"};
  const auto page = site.pages.find(path);
  if (page == site.pages.end() && path != "*") return {Status::not_found, "there is no such page\n"};
  if (method == Verb::options) return {.status = Status::ok, .lists_methods = true};
  if (method != Verb::get && method != Verb::head) {
    return {.status = Status::method_not_allowed, .content = "the page can only be read\n", .lists_methods = true};
  }
  // RFC 9110 §13.1.1 and §13.1.2: a page has no entity tag, so only `*` matches it.
  if (header.count(Field::if_match) > 0 && header[Field::if_match] != "*") {
    return {Status::precondition_failed, "the page has no entity tag\n"};
  }
  if (header[Field::if_none_match] == "*") return {Status::not_modified};
  return {.status = Status::ok,
          .content = page->second.render(),
          .content_type = page->second.content_type,
          .work = page->second.work};
}

/// RFC 9110 §6.2 and §6.6.1: a response has the server's own version, whatever the client's version is, and the date.
void append_start(Status status, std::string& output) {
  output.append("HTTP/1.1 ").append(std::to_string(static_cast<unsigned>(status))).append(" ");
  output.append(view(obsolete_reason(status))).append("\r\nDate: ").append(current_date()).append("\r\n");
}

void append(const Response& response, const RequestReader& reader, bool is_last, std::string& output) {
  const auto add_field = [&](std::string_view name, std::string_view value) {
    output.append(name).append(": ").append(value).append("\r\n");
  };
  append_start(response.status, output);
  if (is_last || reader.request().version() < 11) add_field("Connection", is_last ? "close" : "keep-alive");
  if (response.lists_methods) add_field("Allow", "GET, HEAD, OPTIONS");
  if (!response.content.empty()) add_field("Content-Type", response.content_type);
  // RFC 9110 §8.6: in a 304, a Content-Length would have to be the length of the page, so none is sent.
  if (response.status != Status::not_modified) add_field("Content-Length", std::to_string(response.content.size()));
  output += "\r\n";
  if (!reader.is_head()) output += response.content;
}

}  // namespace

Conversation::Conversation(const Site& site) : site_(site) {}
Conversation::~Conversation() = default;

bool Conversation::is_in_request() const noexcept { return reader_ && reader_->has_begun(); }

std::size_t Conversation::feed(std::string_view input, std::string& output) {
  const std::size_t offered = input.size();
  while (!input.empty() && !is_over_ && output.size() < much_to_send) {
    if (!reader_) reader_ = std::make_unique<RequestReader>(site_.max_header_bytes, site_.max_body_bytes);
    const bool had_header = reader_->has_header();
    try {
      reader_->read(input);
    } catch (const Refusal& refusal) {
      is_over_ = true;
      append({refusal.status, std::string(refusal.what()) + '\n'}, *reader_, is_over_, output);
      break;
    }
    if (reader_->is_done()) {
      is_over_ = !is_persistent(reader_->request()) || (input.empty() && site_.is_closing);
      const Response response = respond(site_, reader_->request(), reader_->path());
      work_ += response.work;
      append(response, *reader_, is_over_, output);
      reader_.reset();
    } else if (!had_header && reader_->wants_continue()) {
      append_start(Status::continue_, output);
      output += "\r\n";
    }
  }
  return offered - input.size();
}

}  // namespace http
