#include "worker/rank_messages.h"

#include "comm/wire/archive.h"

namespace shardwise::kernels {

template <class Archive>
void serialize(Archive& archive, SequenceRows& rows) {
  archive(rows.first_row, rows.row_count, rows.first_position, rows.first_block);
}

template <class Archive>
void serialize(Archive& archive, SourceRows& rows) {
  archive(rows.first_row, rows.row_count, rows.length, rows.first_block);
}

template <class Archive>
void serialize(Archive& archive, BlockCopy& copy) {
  archive(copy.source, copy.destination, copy.slots);
}

template <class Archive>
void serialize(Archive& archive, Batch& batch) {
  archive(batch.tokens, batch.sequences, batch.sources, batch.block_tables, batch.block_copies,
          batch.output_rows);
}

template <class Archive>
void serialize(Archive& archive, LogitEdit& edit) {
  archive(edit.token, edit.bias, edit.penalty, edit.offset);
}

template <class Archive>
void serialize(Archive& archive, Query& query) {
  archive(query.output, query.candidate_count, query.first_edit, query.edit_count, query.probe_token,
          query.temperature, query.wants_log_sum, query.noisy, query.noise_key);
}

template <class Archive>
void serialize(Archive& archive, Candidate& candidate) {
  archive(candidate.token, candidate.score, candidate.logit);
}

template <class Archive>
void serialize(Archive& archive, Answer& answer) {
  archive(answer.first_candidate, answer.candidate_count, answer.log_sum, answer.probe_logit, answer.finite);
}

template <class Archive>
void serialize(Archive& archive, Answers& answers) {
  archive(answers.answers, answers.candidates);
}

}  // namespace shardwise::kernels

namespace shardwise::worker {

template <class Archive>
void serialize(Archive& archive, StepPlan& plan) {
  archive(plan.encoder_batch, plan.batch, plan.questions.queries, plan.questions.edits);
}

template <class Archive>
void serialize(Archive& archive, RankSurvey& survey) {
  kernels::Footprint& footprint = survey.memory.footprint;
  archive(survey.fingerprint, survey.memory.host, survey.memory.available, footprint.weights,
          footprint.working, footprint.block, survey.pid, survey.device.device, survey.device.kernels,
          survey.device.threads);
}

template <typename Message>
std::string serialise(const Message& message) {
  return wire::to_bytes(message);
}

template <typename Message>
Message deserialise(std::string_view bytes) {
  return wire::from_bytes<Message>(bytes);
}

template std::string serialise(const StepPlan&);
template std::string serialise(const kernels::Answers&);
template std::string serialise(const RankSurvey&);
template StepPlan deserialise(std::string_view);
template kernels::Answers deserialise(std::string_view);
template RankSurvey deserialise(std::string_view);

}  // namespace shardwise::worker
