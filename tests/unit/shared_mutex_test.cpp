#include "base/shared_mutex.hpp"

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <mutex>
#include <thread>
#include <vector>

TEST_CASE("a shared mutex excludes even if threads meet at its first use", "[os]") {
  struct Room {
    gpumem::internal::SharedMutex mutex;
    std::atomic<int> writers{0};
  };
  std::atomic<int> intrusions{0};
  for (int round = 0; round < 40; ++round) {
    std::vector<Room> rooms(48);
    const auto visit = [&](size_t first) {
      for (size_t turn = first; turn < first + 2 * rooms.size(); ++turn) {
        Room& room = rooms[(turn - first) % rooms.size()];
        if (turn % 2 == 0) {
          const std::shared_lock reading(room.mutex);
          std::this_thread::yield();
          intrusions += room.writers;
        } else {
          const std::lock_guard writing(room.mutex);
          intrusions += room.writers++;
          std::this_thread::yield();
          --room.writers;
        }
      }
    };
    std::vector<std::thread> visitors(4);
    for (size_t i = 0; i < visitors.size(); ++i) visitors[i] = std::thread(visit, i);
    for (std::thread& visitor : visitors) visitor.join();
  }
  CHECK(intrusions == 0);
}
