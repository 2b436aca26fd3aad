#include "comm/wire/messages.h"

#include <fmt/core.h>

#include "comm/wire/archive.h"

namespace shardwise::wire {
namespace {

// Tells our frames from a stranger's, such as JSON that a client has sent to the workers' endpoint.
constexpr uint16_t kMagic = 0x57D3;

template <class Enum>
void check_enum(Enum value, Enum last) {
  if (value > last) throw std::runtime_error("malformed message: an enum is out of range");
}

template <class Message>
std::string encode_frame(const Message& message) {
  std::string frame;
  ByteWriter writer(frame);
  writer(kMagic, kProtocolVersion, message);
  return frame;
}

template <class Message>
Message decode_frame(std::string_view frame) {
  ByteReader reader(frame);
  uint16_t magic = 0;
  uint16_t version = 0;
  reader(magic, version);
  if (magic != kMagic) throw std::runtime_error("the message is not in the protocol of Shardwise's workers");
  if (version != kProtocolVersion) {
    throw VersionMismatch(
        fmt::format("the peer speaks protocol version {} and this process speaks {}: run the same release of "
                    "Shardwise on both",
                    version, kProtocolVersion));
  }
  Message message;
  reader(message);
  reader.expect_end();
  return message;
}

}  // namespace

template <class Archive>
void serialize(Archive& archive, TokenBias& bias) {
  archive(bias.token, bias.bias);
}

template <class Archive>
void serialize(Archive& archive, Decoding& decoding) {
  archive(decoding.max_new_tokens, decoding.min_new_tokens, decoding.end_tokens, decoding.ignore_end_tokens,
          decoding.do_sample, decoding.seed, decoding.temperature, decoding.top_k, decoding.top_p,
          decoding.min_p, decoding.repetition_penalty, decoding.frequency_penalty, decoding.presence_penalty,
          decoding.no_repeat_ngram_size, decoding.bad_words, decoding.logit_bias, decoding.suppress_tokens,
          decoding.begin_suppress_tokens, decoding.forced_bos_token, decoding.forced_end_tokens,
          decoding.logprobs, decoding.prompt_logprobs, decoding.top_logprobs, decoding.num_beams,
          decoding.length_penalty, decoding.early_stopping, decoding.num_beam_groups,
          decoding.diversity_penalty, decoding.renormalize_logits, decoding.pad_token);
  check_enum(decoding.early_stopping, EarlyStopping::kNever);
}

template <class Archive>
void serialize(Archive& archive, Job& job) {
  archive(job.id, job.client, job.source, job.prompt, job.output_count, job.decoding,
          job.wants_partial_output);
}

template <class Archive>
void serialize(Archive& archive, TokenLogprob& logprob) {
  archive(logprob.token, logprob.logprob);
}

template <class Archive>
void serialize(Archive& archive, Logprobs& logprobs) {
  archive(logprobs.chosen, logprobs.best);
}

template <class Archive>
void serialize(Archive& archive, OutputUpdate& update) {
  archive(update.index, update.tokens, update.logprobs, update.finish_reason, update.score);
  check_enum(update.finish_reason, FinishReason::kLength);
}

template <class Archive>
void serialize(Archive& archive, JobFailure& failure) {
  archive(failure.invalid_request, failure.message);
}

template <class Archive>
void serialize(Archive& archive, JobUpdate& update) {
  archive(update.id, update.outputs, update.prompt_logprobs, update.cached_tokens, update.finished,
          update.failure);
}

template <class Archive>
void serialize(Archive& archive, RankReport& report) {
  archive(report.host, report.pid, report.device, report.kernels, report.threads, report.weight_bytes,
          report.kv_bytes);
}

template <class Archive>
void serialize(Archive& archive, ReplicaLoad& load) {
  archive(load.running, load.waiting, load.blocks, load.blocks_in_use, load.steps, load.preemptions);
}

template <class Archive>
void serialize(Archive& archive, ReplicaReport& report) {
  archive(report.instance, report.model_fingerprint, report.state, report.failure, report.precision,
          report.longest_sequence, report.block_tokens, report.ranks, report.load);
  check_enum(report.state, ReplicaState::kFailed);
}

template <class Archive>
void serialize(Archive& archive, JobUpdates& message) {
  archive(message.updates);
}

template <class Archive>
void serialize(Archive& archive, CoordinatorHeartbeat& heartbeat) {
  archive(heartbeat.instance);
}

template <class Archive>
void serialize(Archive& archive, SubmitJobs& message) {
  archive(message.jobs);
}

template <class Archive>
void serialize(Archive& archive, CancelJobs& message) {
  archive(message.ids);
}

template <class Archive>
void serialize(Archive& archive, StopOutput& message) {
  archive(message.id, message.index);
}

template <class Archive>
void serialize(Archive& archive, Shutdown& message) {
  archive(message.refusal);
}

std::string encode(const LeaderMessage& message) { return encode_frame(message); }

std::string encode(const CoordinatorMessage& message) { return encode_frame(message); }

LeaderMessage decode_leader_message(std::string_view frame) { return decode_frame<LeaderMessage>(frame); }

CoordinatorMessage decode_coordinator_message(std::string_view frame) {
  return decode_frame<CoordinatorMessage>(frame);
}

}  // namespace shardwise::wire
