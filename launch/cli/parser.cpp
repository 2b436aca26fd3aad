#include "launch/cli/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <iostream>

#include "launch/cli/settings.h"
#include "launch/system/signals.h"

namespace shardwise::launch {
namespace {

constexpr int kFailureStatus = 1;
constexpr int kUsageStatus = 2;

void add_option(CLI::App& app, const std::string& group, const Option& option) {
  const auto apply = [&option](const std::string& value) {
    try {
      option.apply(value);
    } catch (const std::invalid_argument& error) {
      throw UsageError(option.name + ": " + error.what());
    }
  };
  if (option.value_name.empty()) {
    app.add_flag_callback(
           option.name, [apply] { apply("true"); }, option.description)
        ->disable_flag_override()
        ->group(group);
    return;
  }
  CLI::Option* added = app.add_option(option.name)->description(option.description)->each(apply);
  if (!option.name.starts_with('-')) return;
  added->group(group)->option_text(option.value_name)->take_last();
  if (option.value_name.starts_with('[')) added->expected(0, 1)->default_str("true");
}

void describe(CLI::App& app, const Command& command) {
  app.footer(command.examples);
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) add_option(app, group.title, option);
  }
  for (const Command& subcommand : command.subcommands) {
    CLI::App* added = app.add_subcommand(subcommand.name, subcommand.description);
    added->group(subcommand.description.empty() ? "" : "Commands");
    added->allow_extras(subcommand.description.empty());
    describe(*added, subcommand);
  }
  // With room for only one, a prompt that equals a command's name stays a prompt.
  app.require_subcommand(0, 1);
}

const Command& chosen_command(const CLI::App& app, const Command& program) {
  for (const Command& subcommand : program.subcommands) {
    if (app.got_subcommand(subcommand.name)) return subcommand;
  }
  return program;
}

}  // namespace

int run_command_line(const Command& program, int argument_count, const char* const* arguments) {
  CLI::App app(program.description, program.name);
  app.set_version_flag("--version", program.name + " " SHARDWISE_VERSION);
  app.get_formatter()->column_width(34);
  describe(app, program);

  const auto report = [&](const std::exception& error, int status) {
    std::string message = program.name + ": error: " + error.what() + "\n";
    if (status == kUsageStatus) {
      const Command& command = chosen_command(app, program);
      const bool has_own_help = &command != &program && !command.description.empty();
      message += "See '" + program.name + (has_own_help ? " " + command.name : "") + " --help'.\n";
    }
    std::cerr << message;
    return status;
  };
  try {
    app.parse(argument_count, arguments);
    const int status = chosen_command(app, program).run();
    return was_interrupted() ? kInterruptedStatus : status;
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    return report(error, kUsageStatus);
  } catch (const UsageError& error) {
    return report(error, kUsageStatus);
  } catch (const std::exception& error) {
    return was_interrupted() ? kInterruptedStatus : report(error, kFailureStatus);
  }
}

}  // namespace shardwise::launch
