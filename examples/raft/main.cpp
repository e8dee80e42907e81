// The store as real processes: `raft_node serve` is one node, and the other subcommands are a client.
#include <CLI/CLI.hpp>
#include <iostream>
#include <set>

#include <rouse/runtime/runtime.hpp>
#include <rouse/time/timeout.hpp>

#include "client.hpp"
#include "node.hpp"

namespace {

const char* find_mistake(const raft::NodeOptions& options, const raft::Command& command) {
  const std::set<std::string> addresses(options.addresses.begin(), options.addresses.end());
  for (const std::string& address : addresses) {
    const std::size_t colon = address.rfind(':');
    if (colon == std::string::npos || !CLI::Range(1, 65'535)(address.substr(colon + 1)).empty())
      return "--nodes: an address must end in a colon and a port";
  }
  if (addresses.size() < options.addresses.size()) return "--nodes: an address is named twice";
  if (addresses.size() < 3) return "--nodes: name at least three nodes";
  if (options.id >= addresses.size()) return "--id: there is no such node";
  if (command.is_too_long()) return "a key and its value may have 64 KiB together";
  return nullptr;
}

}  // namespace

int main(int argc, char** argv) {
  raft::NodeOptions options;
  raft::Command command;
  double patience = 10;
  CLI::App app("A key-value store that is replicated with Raft.");
  app.require_subcommand(1)->fallthrough();
  app.add_option("--nodes", options.addresses, "Every node's HOST:PORT, with commas between them")
      ->required()
      ->allow_extra_args(false)
      ->delimiter(',');
  app.add_option("--timeout", patience, "A client gives up after this many seconds")->check(CLI::PositiveNumber);
  CLI::App* serve = app.add_subcommand("serve", "Runs one node, until SIGTERM or SIGINT");
  serve->add_option("--id", options.id, "This node's place in --nodes, from 0")->required();
  serve->add_option("--log", options.log_path, "This node's file, in a directory that exists")->required();
  CLI::App* get = app.add_subcommand("get", "Prints a key's value");
  CLI::App* put = app.add_subcommand("put", "Sets a key's value");
  CLI::App* append = app.add_subcommand("append", "Adds to the end of a key's value");
  CLI::App* leader = app.add_subcommand("leader", "Prints the leader's id");
  for (CLI::App* each : {get, put, append}) each->add_option("key", command.key)->required();
  for (CLI::App* each : {put, append}) each->add_option("value", command.value)->required();
  CLI11_PARSE(app, argc, argv);
  if (const char* mistake = find_mistake(options, command)) return app.exit(CLI::ValidationError(mistake));
  if (*put) command.operation = raft::Operation::put;
  if (*append) command.operation = raft::Operation::append;

  rouse::Runtime runtime({.workers = 1});
  try {
    if (*serve) {
      runtime.block_on(raft::run_node(options));
      return EXIT_SUCCESS;
    }
    raft::Client client(options.addresses);
    const std::string value =
        *runtime.block_on(rouse::timeout(std::chrono::duration<double>(patience), client.run(command)));
    if (*get) std::cout << value << '\n';
    if (*leader) std::cout << client.leader() << '\n';
  } catch (const std::exception& failure) {
    if (*serve) std::cerr << "cannot serve " << options.addresses[options.id] << " from " << options.log_path << ": ";
    if (*put || *append) std::cerr << "the write may or may not take effect: ";
    std::cerr << failure.what() << '\n';
    return EXIT_FAILURE;
  }
}
