#include "tests/coordinator/harness.h"

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>

namespace shardwise::coordinator {
namespace {

constexpr std::chrono::seconds kPatience{30};

std::string next_frame(wire::Socket& socket) {
  std::optional<std::string> frame;
  while (!(frame = socket.receive())) {
    if (wire::wait({&socket}, nullptr, kPatience) == wire::WaitResult::kTimedOut)
      throw std::runtime_error("no message came");
  }
  return *frame;
}

json byte_tokenizer() {
  json vocabulary;
  int stand_in = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool is_printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    const json symbol = json::parse(fmt::format(R"("\u{:04x}")", is_printable ? byte : stand_in++));
    vocabulary[symbol.get<std::string>()] = byte;
  }
  json tokenizer = json::parse(R"({
    "added_tokens": [{"id": 256, "content": "<end>", "special": true, "normalized": false,
                      "single_word": false, "lstrip": false, "rstrip": false}],
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": true},
    "decoder": {"type": "ByteLevel"},
    "model": {"type": "BPE", "merges": []}})");
  tokenizer["model"]["vocab"] = vocabulary;
  return tokenizer;
}

}  // namespace

std::vector<int32_t> tokens_of(std::string_view text) {
  std::vector<int32_t> tokens;
  for (const unsigned char byte : text) tokens.push_back(byte);
  return tokens;
}

ModelFolder::ModelFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "shardwise-test-XXXXXX";
  path_ = mkdtemp(pattern.data());
  write("tokenizer.json", byte_tokenizer().dump());
  write("config.json", R"({"eos_token_id": 256})");
}

ModelFolder::~ModelFolder() { std::filesystem::remove_all(path_); }

void ModelFolder::write(const std::string& name, const std::string& content) const {
  std::ofstream(path_ / name) << content;
}

ServedModel ModelFolder::model() const {
  return {"bytes", path_, kVocabularySize, kContextLength, kFingerprint};
}

RawClient::RawClient(const std::string& endpoint, int type, std::string_view routing_id) : socket_(type) {
  if (!routing_id.empty()) socket_.set_option(ZMQ_ROUTING_ID, routing_id);
  socket_.set_option(ZMQ_RCVHWM, 8);  // So that what a test leaves unread stays with the coordinator.
  socket_.connect(endpoint);
}

json RawClient::receive() { return json::parse(next_frame(socket_)); }

json RawClient::ask(const json& message) {
  send(message);
  return receive();
}

std::vector<json> RawClient::replies_so_far() {
  send({{"type", "status"}, {"id", "so far"}});
  std::vector<json> replies;
  for (json reply = receive(); reply.value("id", "") != "so far"; reply = receive()) replies.push_back(reply);
  return replies;
}

FakeReplica::FakeReplica(const std::string& endpoint) {
  static uint64_t instances = 0;
  report = {.instance = ++instances,
            .model_fingerprint = kFingerprint,
            .longest_sequence = kContextLength,
            .ranks = {{.host = "node", .pid = 42, .device = "cpu", .weight_bytes = 1024}}};
  socket_.connect(endpoint);
}

void FakeReplica::announce(wire::ReplicaState state) {
  report.state = state;
  socket_.send(wire::encode(report));
}

void FakeReplica::become_ready() {
  announce(wire::ReplicaState::kReady);
  next<wire::CoordinatorHeartbeat>();
}

void FakeReplica::send(wire::JobUpdate update) {
  socket_.send(wire::encode(wire::JobUpdates{{std::move(update)}}));
}

void FakeReplica::finish(const wire::Job& job, std::string_view text) {
  send({.id = job.id,
        .outputs = {{.tokens = tokens_of(text), .finish_reason = wire::FinishReason::kLength}},
        .finished = true});
}

wire::CoordinatorMessage FakeReplica::next_message() {
  return wire::decode_coordinator_message(next_frame(socket_));
}

wire::Job FakeReplica::next_job() {
  if (jobs_.empty()) {
    const auto jobs = next<wire::SubmitJobs>().jobs;
    jobs_.assign(jobs.begin(), jobs.end());
  }
  wire::Job job = std::move(jobs_.front());
  jobs_.pop_front();
  return job;
}

CoordinatorTest::CoordinatorTest()
    : options_{.model = folder_.model(),
               .client_endpoint = "tcp://127.0.0.1:0",
               .worker_endpoint = "ipc://" + (folder_.path() / "workers").string()} {
  options_.limits.dead_seconds = 3600;  // The fake replicas send no heartbeats.
}

CoordinatorTest::~CoordinatorTest() {
  if (!running_.valid()) return;
  coordinator_->abort("the test is over");
  running_.get();
}

void CoordinatorTest::start_loading() {
  coordinator_.emplace(options_);
  running_ = std::async(std::launch::async, &Coordinator::run, &*coordinator_);
  client_.emplace(coordinator_->client_endpoint());
  replica_.emplace(coordinator_->worker_endpoint());
}

void CoordinatorTest::start() {
  start_loading();
  replica_->become_ready();
}

testing::AssertionResult is_error(const json& reply, std::string_view code, std::string_view words) {
  if (reply.value("code", "") == code && reply.value("message", "").find(words) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "expected " << code << " with \"" << words << "\", got " << reply;
}

}  // namespace shardwise::coordinator
