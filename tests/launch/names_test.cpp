#include "launch/hub/names.h"

#include <gtest/gtest.h>

#include "launch/hub/http.h"

namespace shardwise::launch {
namespace {

TEST(HubNames, PathsAreNotRepositoryNames) {
  for (const char* name : {"gpt2", "HuggingFaceTB/SmolLM2-1.7B-Instruct", "a_b/c_"}) {
    EXPECT_TRUE(is_repository_name(name)) << name;
  }
  for (const char* name :
       {"", "./gpt2", "../gpt2", "/gpt2", "~/gpt2", "gpt2/", "a/b/c", "a--b", "my model", "a?b"}) {
    EXPECT_FALSE(is_repository_name(name)) << name;
  }
}

TEST(HubNames, ContainedPathsCannotLeaveTheirFolder) {
  for (const char* path : {"main", "refs/pr/7", "model-00001-of-00002.safetensors", "a..b"}) {
    EXPECT_TRUE(is_contained_path(path)) << path;
  }
  for (const char* path : {"", ".", "..", "../a", "a/../../b", "/a", "a/", "a//b", "a\nb"}) {
    EXPECT_FALSE(is_contained_path(path)) << path;
  }
}

TEST(HubNames, OriginsDifferBySchemeHostOrPort) {
  EXPECT_EQ(origin_of("https://hub.example/a?b"), origin_of("https://hub.example:443/c"));
  for (const char* other : {"http://hub.example:443/", "https://hub.example:444/",
                            "https://files.hub.example/", "https://hub.example@files.example/"}) {
    EXPECT_NE(origin_of(other), origin_of("https://hub.example/")) << other;
  }
  EXPECT_THROW(origin_of("ftp://hub.example/"), std::runtime_error);
  EXPECT_THROW(origin_of("hub.example"), std::runtime_error);
}

}  // namespace
}  // namespace shardwise::launch
