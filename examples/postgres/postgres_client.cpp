// Queries PostgreSQL through libpq without blocking a worker, and cancels queries. connection.hpp has the recipe.
// The argument is a connection string, such as "host=/run/postgresql dbname=test". The program changes no data.
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "../expect.hpp"
#include "connection.hpp"

namespace {

using namespace std::chrono_literals;
using postgres::Connection;

/// The first field of the answer, or the text of the error. The statement may have one parameter.
rouse::Task<std::string> ask(Connection& connection, std::string sql, std::string parameter = "") {
  std::vector<std::string> parameters;
  if (!parameter.empty()) parameters.push_back(std::move(parameter));
  try {
    const postgres::Rows rows = co_await connection.query(std::move(sql), std::move(parameters));
    co_return PQntuples(rows.get()) > 0 ? PQgetvalue(rows.get(), 0, 0) : "";
  } catch (const postgres::Error& error) {
    co_return error.what();
  }
}

rouse::Task<> until_asleep(Connection& observer, std::string process) {
  for (;;) {
    const std::string event = co_await ask(observer, "SELECT wait_event FROM pg_stat_activity WHERE pid = $1", process);
    if (event == "PgSleep") co_return;
    co_await rouse::sleep(1ms);
  }
}

rouse::Task<> show_queries(Connection& connection) {
  const std::string tricky = "'); DROP TABLE students; --";
  std::string answer = co_await ask(connection, "SELECT $1::text", tricky);
  expect(answer == tricky, "a parameter stays text");

  const std::string big(8 << 20, 'x');
  answer = co_await ask(connection, "SELECT $1::text", big);
  expect(answer == big, "8 MiB go there and back");

  answer = co_await ask(connection, "SELECT 1 / $1::int", "0");
  expect(answer.find("division by zero") != std::string::npos, "an error has the server's text");
}

rouse::Task<> show_cancellation(Connection& connection, Connection& observer) {
  const std::string process = co_await ask(connection, "SELECT pg_backend_pid()");
  const std::string slow = "SELECT pg_sleep(3600), $1::text";

  const auto first = co_await rouse::select(ask(connection, slow, "x"), until_asleep(observer, process));
  expect(first.index() == 1, "one worker serves another connection during a slow query, which is then cancelled");
  std::string answer = co_await ask(observer, "SELECT state FROM pg_stat_activity WHERE pid = $1", process);
  expect(answer == "idle", "the server has stopped the query too");

  // The big query is cancelled while it is still being sent.
  for (const std::size_t size : {1, 8 << 20}) {
    const std::string parameter(size, 'x');
    const rouse::Result<std::string> late = co_await rouse::timeout(0ms, ask(connection, slow, parameter));
    expect(late.error() == rouse::Errc::elapsed, "a timeout cancels a query that has only just begun");
    answer = co_await ask(connection, "SELECT pg_backend_pid()");
    expect(answer == process, "the same connection takes the next query");
  }
}

rouse::Task<> show_failures(Connection& connection, Connection& other) {
  const std::string cut("a\0b", 3);
  std::string answer = co_await ask(connection, "SELECT $1::text", cut);
  expect(answer.find("NUL") != std::string::npos, "a parameter is never cut short");

  answer = co_await ask(connection, "SELECT pg_terminate_backend(pg_backend_pid())");
  expect(answer.find("connection") != std::string::npos, "a connection that the server ends gives an error");

  answer = co_await ask(other, "COPY (SELECT 1) TO STDOUT");
  expect(answer.find("not supported") != std::string::npos, "COPY is refused");
}

rouse::Task<> show(std::string settings) {
  auto [connection, observer] = co_await rouse::join(Connection::open(settings), Connection::open(settings));
  co_await show_queries(connection);
  co_await show_cancellation(connection, observer);
  co_await show_failures(connection, observer);
}

/// A runtime that shuts down cancels its queries on the server, as any other cancellation does.
void show_shutdown(rouse::Runtime& runtime, const std::string& settings) {
  Connection connection = runtime.block_on(Connection::open(settings));
  Connection observer = runtime.block_on(Connection::open(settings));
  const std::string process = runtime.block_on(ask(connection, "SELECT pg_backend_pid()"));
  {
    rouse::Runtime ending({.workers = 1});
    ending.spawn(ask(connection, "SELECT pg_sleep(3600)"));
    runtime.block_on(until_asleep(observer, process));
  }
  expect(runtime.block_on(ask(connection, "SELECT pg_backend_pid()")) == process, "a shutdown cancels a query");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: postgres_client CONNECTION_STRING\n";
    return EXIT_FAILURE;
  }
  try {
    rouse::Runtime runtime({.workers = 1});
    runtime.block_on(show(argv[1]));
    show_shutdown(runtime, argv[1]);
  } catch (const postgres::Error& error) {
    std::cerr << error.what();
    return EXIT_FAILURE;
  }
}
