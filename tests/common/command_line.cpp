#include "tests/common/command_line.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

namespace kiln::testing {

pid_t CommandLineTest::start_shell(const std::string& command, const std::string& streams) const {
  const std::string script = "cd '" + folder.path() + "' && export KILN_CACHE='" +
                             aside.path("cache.db") +
                             "' PATH='" KILN_CLI_FOLDER "':\"$PATH\" && exec >'" +
                             aside.path("out") + "' " + streams + " && " + command;
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGINT, SIG_DFL);
    setpgid(0, 0);
    execl("/bin/sh", "sh", "-c", script.c_str(), nullptr);
    _exit(127);
  }
  return child;
}

pid_t CommandLineTest::start(const std::string& arguments, const std::string& streams) const {
  return start_shell("exec '" KILN_CLI_FOLDER "/kiln' " + arguments, streams);
}

Outcome CommandLineTest::shell(const std::string& command) const {
  const int status = status_of(start_shell(command, "2>'" + aside.path("err") + "'"));
  return {status, aside.read("out"), aside.read("err")};
}

int CommandLineTest::status_of(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

Outcome CommandLineTest::kiln(const std::string& arguments) const {
  const int status = status_of(start(arguments, "2>'" + aside.path("err") + "'"));
  return {status, aside.read("out"), aside.read("err")};
}

nlohmann::json CommandLineTest::result_of(const std::string& arguments) const {
  const Outcome outcome = kiln(arguments + " --json");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(std::ranges::count(outcome.out, '\n'), 1) << outcome.out;
  return nlohmann::json::parse(outcome.out);
}

std::string CommandLineTest::failure(int status, const std::string& arguments) const {
  const std::string before = folder.listing();
  const Outcome outcome = kiln(arguments);
  EXPECT_EQ(outcome.status, status) << arguments << '\n' << outcome.err;
  EXPECT_EQ(outcome.out, "") << arguments;
  EXPECT_EQ(folder.listing(), before) << arguments;
  return outcome.err;
}

}  // namespace kiln::testing
