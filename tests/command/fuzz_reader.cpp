// Feeds damaged traces to all that reads one. Each must give a summary that adds up, or a refusal
// that names a place. Usage: fuzz_reader ROUNDS [SEED]
#include <iostream>
#include <random>
#include <sstream>

#include "extras/command/summary.hpp"
#include "trace/printable.hpp"

using namespace gpumem::command;
namespace trace = gpumem::trace;

namespace {

std::mt19937_64 dice;

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

void damage(std::string& bytes) {
  if (bytes.empty()) return;
  const size_t at = dice() % bytes.size();
  const size_t length = dice() % 9;
  switch (dice() % 5) {
    case 0:
      return bytes.resize(at);
    case 1:
      bytes.erase(at, length);
      return;
    case 2:
      bytes.replace(at, length, length, dice() % 2 ? '\xFF' : '\0');
      return;
    default:
      bytes[at] = static_cast<char>(dice());
  }
}

// Damage under a right checksum reaches the code behind that check.
std::string chunk(trace::ChunkType type, std::string payload) {
  if (dice() % 8 == 0) damage(payload);
  if (dice() % 64 == 0) type = static_cast<trace::ChunkType>(dice() % 6);
  return bytes_of(trace::ChunkHeader{type, static_cast<uint32_t>(payload.size()),
                                     trace::checksum(type, payload.data(), payload.size())}) +
         payload;
}

std::string random_trace() {
  std::string file =
      bytes_of(trace::FileHeader{}) +
      chunk(trace::ChunkType::process, bytes_of(trace::Process{5, 6, 7, 8}) + "fuzz");
  constexpr uint32_t kLabels = 10;
  for (uint32_t i = 0; i < kLabels; ++i) file += chunk(trace::ChunkType::label, bytes_of(dice()));
  std::string events;
  Event event{};
  for (uint64_t left = dice() % 40; left > 0; --left) {
    event.time_ns += dice() % 1000;
    event.type = static_cast<Type>(dice() % 2 ? 1 : dice() % 14);
    event.address = dice() % 16;
    event.bytes = dice() >> (9 + dice() % 55);
    event.extra = dice() >> dice() % 64;
    event.label = static_cast<uint32_t>(dice() % (kLabels + 1));
    event.flags = static_cast<uint32_t>(dice() % 2 ? dice() : dice() % 12);
    event.stream = dice() % 2 * trace::kInCapture + dice() % 3;
    event.kind = static_cast<uint8_t>(dice() % 16 ? dice() % 5 / 2 : dice());
    events += bytes_of(event);
  }
  file += chunk(trace::ChunkType::events, events);
  file += chunk(trace::ChunkType::end, bytes_of(event.time_ns));
  if (dice() % 4 == 0) damage(file);
  return file;
}

void require(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(std::string("not true: ") + claim);
}

bool is_accepted(const std::string& file) try {
  std::istringstream input(file);
  Reader reader(input, "fuzz");
  const Json summary = summarise(reader);
  for (const Json& pool : summary.at("pools")) {
    uint64_t held = 0;
    for (const Json& holder : pool.at("at_peak")) held += holder.at("bytes").get<uint64_t>();
    require(held == pool.at("peak_live_bytes"), "the holders add up to the peak");
  }
  std::stringstream text;
  print_summary(summary, text);
  for (std::string line; std::getline(text, line);) {
    require(trace::printable(line) == line, "the summary is printable");
  }
  std::ostringstream events;
  write_chrome_events(reader, events);
  require(Json::accept(events.str()), "the events are JSON");
  return true;
} catch (const BadTrace& refusal) {
  require(std::string(refusal.what()).rfind("fuzz: at byte ", 0) == 0, "a refusal names a place");
  return false;
}

}  // namespace

int main(int argc, char** argv) try {
  const size_t rounds = std::stoul(argc > 1 ? argv[1] : "1000");
  dice.seed(argc > 2 ? std::stoul(argv[2]) : 1);
  size_t accepted = 0;
  for (size_t round = 0; round < rounds; ++round) accepted += is_accepted(random_trace());
  std::cout << accepted << " of " << rounds << " accepted\n";
  require(accepted > rounds / 10 && accepted < rounds - rounds / 10, "both outcomes are common");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
