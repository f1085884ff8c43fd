// Tests in processes of their own, and a watchdog on every test.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/interfaces/catch_interfaces_capture.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#include <cstdlib>
#include <filesystem>

#include "support/helpers.hpp"

namespace test {
namespace {

struct Watchdog : Catch::EventListenerBase {
  using EventListenerBase::EventListenerBase;
  void testCaseStarting(const Catch::TestCaseInfo& /*test*/) override {
    const char* const seconds = std::getenv("GPUMEM_TEST_SECONDS");
    alarm(seconds ? static_cast<unsigned>(std::stoul(seconds)) : 600);
  }
};

std::vector<char*> as_argv(std::vector<std::string>& words) {
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  return argv;
}

std::string read_all(int fd) {
  std::string text;
  char buffer[4096];
  for (ssize_t count = 0; (count = ::read(fd, buffer, sizeof buffer)) > 0;) {
    text.append(buffer, static_cast<size_t>(count));
  }
  return text;
}

}  // namespace

CATCH_REGISTER_LISTENER(Watchdog)

int exit_code_of(int child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

bool ran_in_own_process(const std::vector<std::string>& environment) {
  if (std::getenv("GPUMEM_TEST_IS_CHILD")) return false;
  require_platform();
  std::vector<std::string> arguments{"env", "GPUMEM_TEST_IS_CHILD=1"};
  arguments.insert(arguments.end(), environment.begin(), environment.end());
#ifdef GPUMEM_TEST_EMULATOR
  arguments.insert(arguments.end(), {GPUMEM_TEST_EMULATOR});
#endif
  arguments.insert(arguments.end(),
                   {std::filesystem::read_symlink("/proc/self/exe"),
                    Catch::getResultCapture().getCurrentTestName(), "--reporter=compact"});

  int report[2];
  REQUIRE(pipe(report) == 0);
  FILE* const errors = std::tmpfile();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, report[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(errors), STDERR_FILENO);
  pid_t child = 0;
  REQUIRE(posix_spawnp(&child, "env", &actions, nullptr, as_argv(arguments).data(), environ) == 0);
  posix_spawn_file_actions_destroy(&actions);
  close(report[1]);
  INFO(read_all(report[0]));
  close(report[0]);
  const int exit_code = exit_code_of(child);
  constexpr int kAllSkipped = 4;
  if (exit_code == kAllSkipped) SKIP("it was skipped in its own process");
  CHECK(exit_code == 0);
  std::rewind(errors);
  const std::string printed = read_all(fileno(errors));
  std::fclose(errors);
  INFO(printed);
  CHECK(printed.empty());
  return true;
}

}  // namespace test
