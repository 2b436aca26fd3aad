// text_driver FOLDER answers each line of JSON on stdin with one on stdout. It decodes any tokens that a test
// chooses, which no request to a model can.
//   {"text": "..."}                                    gives  [id, ...]
//   {"prompt": [...], "tokens": [...], "stop": [...]}  gives  {"pieces": [...], "stopped": false}
// There is a piece for each token that was taken, and one from finish().
#include <iostream>
#include <nlohmann/json.hpp>

#include "coordinator/text/output_text.h"

namespace {

using nlohmann::json;
using namespace shardwise::text;

json decode(const Tokenizer& tokenizer, const json& request) {
  const auto stop = request.at("stop").get<std::vector<std::string>>();
  OutputText output(tokenizer, request.at("prompt").get<std::vector<int32_t>>(),
                    stop.empty() ? nullptr : std::make_shared<StopStrings>(stop));
  std::vector<std::string> pieces;
  for (const int32_t token : request.at("tokens")) {
    if (!output.stopped()) pieces.push_back(output.append(token));
  }
  pieces.push_back(output.finish());
  return {{"pieces", pieces}, {"stopped", output.stopped()}};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::ios::sync_with_stdio(false);
  const Tokenizer tokenizer(argv[1]);
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    std::cout << (request.contains("text") ? json(tokenizer.encode(request["text"].get<std::string>()))
                                           : decode(tokenizer, request))
              << '\n';
  }
}
