// Checks the version of Boost, and then includes what the adapters use of it. The check has to come first, because an
// older Boost lacks some of these headers.
#pragma once

#include <boost/version.hpp>

#if BOOST_VERSION < 108100
#error "<rouse/asio.hpp> needs Boost 1.81 or later: the operations of an older Beast cannot be cancelled"
#endif

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/buffer.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detail/signal_blocker.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/execution.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/beast/core/role.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/system/system_error.hpp>

namespace rouse::detail {

namespace net = boost::asio;
using AsioError = boost::system::error_code;

}  // namespace rouse::detail
