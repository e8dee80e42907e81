// What the snippets of the manual take for granted.
#pragma once

#include <cstdio>
#include <fstream>
#include <functional>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include <rouse/rouse.hpp>

using namespace std::chrono_literals;

struct Config {};
struct Job {};
struct Database {
  rouse::Task<> update();
  rouse::Task<> commit();
  rouse::Task<> unlock();
};

rouse::Task<int> fetch(int id);
rouse::Task<> handle(const Config& config, int id);
void run(const Job& job);
bool is_done();
