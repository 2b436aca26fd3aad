#include "launch/cli/values.h"

#include <gtest/gtest.h>

#include "launch/system/sizes.h"

namespace shardwise::launch {
namespace {

TEST(Sizes, UnitsArePowersOf1024InAnySpelling) {
  EXPECT_EQ(parse_size("4096"), 4096U);
  EXPECT_EQ(parse_size("7B"), 7U);
  EXPECT_EQ(parse_size("64kb"), 65536U);
  EXPECT_EQ(parse_size("512M"), 536870912U);
  EXPECT_EQ(parse_size("1.5G"), 1610612736U);
  EXPECT_EQ(parse_size("2TiB"), 2199023255552U);
}

TEST(Sizes, AnythingElseIsRefused) {
  for (const char* text :
       {"", "M", "0", "-1G", "1X", "1Gi", "1GBs", "1 G", "1e3", "nan", "inf", "9999999999T"}) {
    EXPECT_THROW(parse_size(text), std::invalid_argument) << text;
  }
}

TEST(Sizes, ArePrintedToThreeFigures) {
  EXPECT_EQ(format_size(665), "665 B");
  EXPECT_EQ(format_size(16777216), "16.0 MiB");
  EXPECT_EQ(format_size(548105171), "523 MiB");
  EXPECT_EQ(format_size(3422777952), "3.19 GiB");
}

TEST(Values, NumbersMustFillTheTextAndFitTheRange) {
  EXPECT_EQ(parse_count("12"), 12);
  EXPECT_EQ(parse_number("-.5"), -0.5);
  for (const char* text : {"", "0", "-3", "2x", "1.5", "2147483648"}) {
    EXPECT_THROW(parse_count(text), std::invalid_argument) << text;
  }
  for (const char* text : {"", "nan", "inf", "1e999", "0,5"}) {
    EXPECT_THROW(parse_number(text), std::invalid_argument) << text;
  }
}

TEST(Values, EndpointsNeedATransportAndAPort) {
  for (const char* text : {"tcp://127.0.0.1:0", "tcp://[::1]:5555", "tcp://*:*", "ipc:///run/a b"}) {
    EXPECT_EQ(parse_endpoint(text), text);
  }
  for (const char* text :
       {"", "localhost:5555", "tcp://host", "tcp://:1", "tcp://host:65536", "http://host:80", "ipc://"}) {
    EXPECT_THROW(parse_endpoint(text), std::invalid_argument) << text;
  }
}

}  // namespace
}  // namespace shardwise::launch
