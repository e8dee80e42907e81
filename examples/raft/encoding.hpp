// Turns messages into bytes and back. A number takes 8 bytes, and a string or a vector follows its size.
#pragma once

#include <endian.h>

#include <cstring>
#include <string_view>

#include <rouse/framing/length_prefixed.hpp>

#include "messages.hpp"

namespace raft {

template <class T>
void encode(const T& item, std::string& out) {
  if constexpr (std::is_scalar_v<T>) {
    const std::uint64_t number = htole64(static_cast<std::uint64_t>(item));
    out.append(reinterpret_cast<const char*>(&number), sizeof number);
  } else if constexpr (std::same_as<T, std::string>) {
    encode(item.size(), out);
    out += item;
  } else if constexpr (std::same_as<T, std::vector<Entry>>) {
    encode(item.size(), out);
    for (const Entry& entry : item) encode(entry, out);
  } else if constexpr (std::same_as<T, Request>) {
    encode(item.index(), out);
    std::visit([&](const auto& request) { encode(request, out); }, item);
  } else {
    std::apply([&](const auto&... field) { (encode(field, out), ...); }, T::fields(item));
  }
}

/// Takes `item` from the front of `bytes`. Returns false if they do not begin with a whole `T`.
template <class T>
bool decode(std::string_view& bytes, T& item) {
  std::uint64_t number = 0;
  if constexpr (std::is_scalar_v<T>) {
    if (bytes.size() < sizeof number) return false;
    std::memcpy(&number, bytes.data(), sizeof number);
    bytes.remove_prefix(sizeof number);
    item = static_cast<T>(le64toh(number));
    return true;
  } else if constexpr (std::same_as<T, std::string>) {
    if (!decode(bytes, number) || bytes.size() < number) return false;
    item = bytes.substr(0, number);
    bytes.remove_prefix(number);
    return true;
  } else if constexpr (std::same_as<T, std::vector<Entry>>) {
    bool is_whole = decode(bytes, number);
    while (is_whole && item.size() < number) is_whole = decode(bytes, item.emplace_back());
    return is_whole;
  } else if constexpr (std::same_as<T, Request>) {
    if (!decode(bytes, number) || number >= std::variant_size_v<Request>) return false;
    if (number == 1) item = RequestVote();
    if (number == 2) item = AppendEntries();
    return std::visit([&](auto& request) { return decode(bytes, request); }, item);
  } else {
    return std::apply([&](auto&... field) { return (decode(bytes, field) && ...); }, T::fields(item));
  }
}

template <class T>
std::string encoded(const T& item) {
  std::string bytes;
  encode(item, bytes);
  return bytes;
}

/// On a connection, each request and each reply is one frame.
inline rouse::LengthPrefixed framing() { return rouse::LengthPrefixed({.limit = std::size_t{16} << 20}); }

}  // namespace raft
