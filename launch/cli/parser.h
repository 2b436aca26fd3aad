// Command lines described as plain tables, so that only parser.cpp has to compile CLI11.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace shardwise::launch {

struct Option {
  std::string name;        // "--ranks", or "MODEL" for a positional argument.
  std::string value_name;  // Empty for a switch. In brackets if the value may be left out.
  std::string description;
  // Called for each use, with "true" where no value is given. Options are applied in the order of their
  // table, not of the command line. Throws std::invalid_argument.
  std::function<void(const std::string& value)> apply;
};

struct OptionGroup {
  std::string title;  // Empty to leave the group out of --help.
  std::vector<Option> options;
};

struct Command {
  std::string name;
  std::string description;  // Empty to leave the command out of --help, and let it take any arguments.
  std::string examples;
  std::vector<OptionGroup> groups;
  std::function<int()> run;
  std::vector<Command> subcommands;
};

// Applies the options and runs the chosen command. Returns the exit status, having printed any error.
int run_command_line(const Command& program, int argument_count, const char* const* arguments);

}  // namespace shardwise::launch
