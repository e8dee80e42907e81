#include "curl/errors.hpp"

#include <string>

#include <rouse/curl.hpp>

#include "core/never_destroyed.hpp"

namespace rouse {
namespace {

struct EasyCategory final : std::error_category {
  const char* name() const noexcept override { return "curl"; }
  std::string message(int code) const override { return curl_easy_strerror(static_cast<CURLcode>(code)); }
  std::error_condition default_error_condition(int code) const noexcept override {
    if (code == CURLE_OPERATION_TIMEDOUT) return std::errc::timed_out;
    return {code, *this};
  }
};

struct MultiCategory final : std::error_category {
  const char* name() const noexcept override { return "curl multi"; }
  std::string message(int code) const override { return curl_multi_strerror(static_cast<CURLMcode>(code)); }
};

constinit const detail::NeverDestroyed<EasyCategory> easy_category;
constinit const detail::NeverDestroyed<MultiCategory> multi_category;

}  // namespace

std::error_code curl_error(CURLcode code) noexcept { return {static_cast<int>(code), easy_category.value}; }

std::error_code detail::curl_multi_error(CURLMcode code) noexcept { return {code, multi_category.value}; }

}  // namespace rouse
