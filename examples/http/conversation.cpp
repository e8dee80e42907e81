#include "conversation.hpp"

#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/serializer.hpp>
#include <boost/beast/http/string_body.hpp>

namespace http {
namespace {

namespace beast = boost::beast::http;
using Response = beast::response<beast::string_body>;

constexpr std::size_t much_to_send = std::size_t{64} * 1024;

void append(const Response& response, std::string& output) {
  beast::response_serializer<beast::string_body> serializer(response);
  for (boost::beast::error_code error; !error && !serializer.is_done();) {
    const std::size_t before = output.size();
    serializer.next(error, [&](auto&, const auto& buffers) {
      for (const auto piece : boost::beast::buffers_range_ref(buffers)) {
        output.append(static_cast<const char*>(piece.data()), piece.size());
      }
    });
    serializer.consume(output.size() - before);
  }
}

}  // namespace

struct Conversation::Request {
  beast::request_parser<beast::string_body> parser;
  std::size_t header_bytes = 0;
};

Conversation::Conversation(const Site& site) : site_(site) {}
Conversation::~Conversation() = default;

std::size_t Conversation::feed(std::string_view input, std::string& output) {
  const std::size_t offered = input.size();
  while (!input.empty() && !is_over_ && output.size() < much_to_send) {
    if (!request_) {
      request_ = std::make_unique<Request>();
      request_->parser.header_limit(static_cast<std::uint32_t>(site_.max_header_bytes));
      request_->parser.body_limit(site_.max_body_bytes);
    }
    auto& parser = request_->parser;
    const bool is_in_header = !parser.is_header_done();
    boost::beast::error_code error;
    const std::size_t used = parser.put(boost::asio::buffer(input.data(), input.size()), error);
    input.remove_prefix(used);
    // Beast's own limit starts afresh with each piece that it has used.
    if (is_in_header) request_->header_bytes += used;

    if (error == beast::error::header_limit || request_->header_bytes > site_.max_header_bytes) {
      refuse(431, output);
    } else if (error == beast::error::need_more) {
      break;
    } else if (error) {
      refuse(error == beast::error::body_limit ? 413 : 400, output);
    } else if (parser.is_done()) {
      answer(input.empty() && site_.is_closing, output);
    } else if (is_in_header && boost::beast::iequals(parser.get()[beast::field::expect], "100-continue")) {
      output += "HTTP/1.1 100 Continue\r\n\r\n";
    }
  }
  return offered - input.size();
}

void Conversation::answer(bool is_last, std::string& output) {
  const auto& request = request_->parser.get();
  const std::string_view target(request.target().data(), request.target().size());
  const auto page = site_.pages.find(target.substr(0, target.find('?')));
  Response response(beast::status::ok, request.version());
  if (page == site_.pages.end()) {
    response.result(beast::status::not_found);
  } else if (request.method() != beast::verb::get && request.method() != beast::verb::head) {
    response.result(beast::status::method_not_allowed);
    response.set(beast::field::allow, "GET, HEAD");
  } else {
    response.set(beast::field::content_type, page->second.content_type);
    response.body() = page->second.render();
  }
  is_over_ = is_last || !request.keep_alive();
  response.keep_alive(!is_over_);
  response.content_length(response.body().size());
  if (request.method() == beast::verb::head) response.body().clear();
  append(response, output);
  request_.reset();
}

void Conversation::refuse(unsigned status, std::string& output) {
  Response response;
  response.result(status);
  response.keep_alive(false);
  response.content_length(0);
  append(response, output);
  is_over_ = true;
}

}  // namespace http
