// Calls rouse-curl, rouse and libcurl, so it links only if the flags of the first bring those of the other two.
#include <rouse/curl.hpp>
#include <rouse/runtime/runtime.hpp>

int main() {
  const rouse::Curl curl;
  CURL* easy = curl_easy_init();
  curl_easy_setopt(easy, CURLOPT_URL, "file:///dev/null");
  const rouse::Result<void> done = rouse::Runtime().block_on(curl.perform(easy));
  curl_easy_cleanup(easy);
  return done ? 0 : 1;
}
