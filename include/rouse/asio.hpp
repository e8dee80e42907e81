// Boost.Asio and Boost.Beast on rouse. These headers are compiled with the program's own Boost, and need no library.
#pragma once

#include <rouse/asio/executor.hpp>
#include <rouse/asio/stream.hpp>
#include <rouse/asio/token.hpp>
