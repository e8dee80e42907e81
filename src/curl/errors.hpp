#pragma once

#include <curl/curl.h>

#include <system_error>

namespace rouse::detail {

/// As `curl_error`, for the codes of the multi interface.
std::error_code curl_multi_error(CURLMcode code) noexcept;

}  // namespace rouse::detail
