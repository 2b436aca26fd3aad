// NCCL over the MPI job that the process belongs to, with one GPU to a rank. On a communicator that does not
// block, every call leaves its work until the caller has polled for it.
#include <nccl.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <memory>

#include "tests/cuda/emulator/fault.h"
#include "tests/cuda/emulator/memory.h"
#include "tests/cuda/emulator/nccl/gather.h"
#include "tests/cuda/emulator/settings.h"
#include "tests/cuda/emulator/stream.h"

using namespace shardwise::emulator;

namespace {

constexpr size_t kBufferBytes = 16 << 20;

struct Greeting {
  ncclUniqueId id;
  size_t gpu;  // A hash of its host and its slot.
};

// All ranks must issue the same.
struct Call {
  size_t count;
  bool captured;

  bool operator==(const Call&) const = default;
};

// NCCL_HOSTID is the way to put several ranks on one GPU.
size_t identify_gpu() {
  const char* const host = std::getenv("NCCL_HOSTID");
  return std::hash<std::string>()(fmt::format("{} {}", host != nullptr ? host : "", current_gpu().slot));
}

}  // namespace

struct ncclComm {
  int rank = 0;
  int size = 0;
  bool blocks = true;
  MPI_Comm ranks = MPI_COMM_NULL;
  MPI_Request duplication = MPI_REQUEST_NULL;
  Gather<Greeting> greetings;
  Gather<Call> calls;
  Gather<float> parts;
  bool calls_agree = false;

  ncclResult_t state = ncclSuccess;
  const char* last_error = "";
  std::function<ncclResult_t()> background;  // What one of NCCL's threads would be doing.
  int polls = 0;
  int sums = 0;
  bool ended = false;
  void* buffers = nullptr;
  std::shared_ptr<int> graph_token = std::make_shared<int>();  // Each graph that captured a call has a copy.

  [[nodiscard]] bool job_has_fault(const char* name) const {
    return settings().nccl_fault == name && sums >= settings().healthy_sums;
  }
  [[nodiscard]] bool has_fault(const char* name) const {
    return job_has_fault(name) && rank == settings().faulty_rank;
  }

  ncclResult_t fail(ncclResult_t status, const char* reason) {
    last_error = reason;
    return state = status;
  }

  ncclResult_t start(std::function<ncclResult_t()> work) {
    if (ended) fault("NCCL is called on a communicator that has ended");
    if (state == ncclInProgress) fault("NCCL is called before its last call has finished");
    if (state != ncclSuccess) return state;
    if (blocks) {
      do state = work();
      while (state == ncclInProgress);
      return state;
    }
    background = std::move(work);
    polls = 0;
    return state = ncclInProgress;
  }

  ncclResult_t connect(const Greeting& own) {
    if (!has_finished(duplication) || has_fault("no-connection") || !greetings.advance(ranks, {&own, 1})) {
      return ncclInProgress;
    }
    for (int other = 0; other < size; ++other) {
      const Greeting& theirs = greetings.all()[other];
      if (std::memcmp(&theirs.id, &own.id, sizeof own.id) != 0) fault("the ranks give NCCL different ids");
      if (other != rank && theirs.gpu == own.gpu) return fail(ncclInvalidUsage, "Duplicate GPU detected");
    }
    return ncclSuccess;
  }

  // What the kernel does. An abort lets it end.
  bool sum(const Call& call, const float* input, float* output) {
    if (ended) return true;
    if (job_has_fault("lost-peer")) fail(ncclRemoteError, "Connection closed by remote peer");
    if (job_has_fault("lost-peer") || has_fault("hang")) return false;
    require_device_memory(input, call.count * sizeof(float), "NCCL's input");
    require_device_memory(output, call.count * sizeof(float), "NCCL's output");
    if (!calls_agree && !calls.advance(ranks, {&call, 1})) return false;
    for (const Call& theirs : calls.all()) {
      if (theirs == call) continue;
      fault("the ranks disagree on an all-reduce: {} floats (from a graph: {}) against {} ({})", call.count,
            call.captured, theirs.count, theirs.captured);
    }
    calls_agree = !parts.advance(ranks, {input, call.count});
    if (calls_agree) return false;
    for (size_t index = 0; index < call.count; ++index) {
      output[index] = 0;
      for (int other = 0; other < size; ++other) output[index] += parts.all()[other * call.count + index];
    }
    if (has_fault("wrong-sum") && call.count > 0) output[call.count - 1] += 1;
    ++sums;
    return true;
  }

  void end() {
    if (graph_token.use_count() > 1) fault("NCCL would wait for ever for a graph that still holds its calls");
    ended = true;
    cudaFree(buffers);
  }
};

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  if (settings().nccl_fault == "no-network") return ncclSystemError;
  static int count = 0;
  *id = {};
  // Ends with something other than zeros, in case it is passed on as a C string.
  fmt::format_to(id->internal + sizeof id->internal / 2, "{} {}", getpid(), count++);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* result, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  static auto& communicators = *new std::deque<ncclComm>;  // MPI may write to them until the process ends.
  ncclComm& communicator = communicators.emplace_back();
  communicator.blocks = config == nullptr || config->blocking != 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &communicator.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &communicator.size);
  if (rank != communicator.rank || size != communicator.size)
    fault("NCCL's ranks are not those of the MPI job");
  MPI_Comm_idup(MPI_COMM_WORLD, &communicator.ranks, &communicator.duplication);
  *result = &communicator;
  return communicator.start(
      [&communicator, own = Greeting{id, identify_gpu()}] { return communicator.connect(own); });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* state) {
  if (communicator == nullptr) return ncclInvalidArgument;
  if (communicator->ended) fault("NCCL is called on a communicator that has ended");
  if (communicator->state == ncclInProgress && communicator->polls++ > 0) {
    communicator->state = communicator->background();
    if (communicator->state != ncclInProgress) communicator->background = nullptr;
  }
  *state = communicator->state;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclFloat32 || op != ncclSum) fault("only sums of fp32 are modelled");
  const Call call{count, is_capturing(stream)};
  return communicator->start([=] {
    // The first collective takes NCCL's buffers.
    if (communicator->buffers == nullptr && cudaMalloc(&communicator->buffers, kBufferBytes) != cudaSuccess) {
      return communicator->fail(ncclUnhandledCudaError, "Failed to allocate");
    }
    const cudaError_t status =
        enqueue(stream, [=, token = call.captured ? communicator->graph_token : nullptr] {
          return communicator->sum(call, static_cast<const float*>(input), static_cast<float*>(output));
        });
    return status == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t communicator) {
  return communicator->start(
      [] { return synchronize_device() == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError; });
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  if (communicator->state == ncclInProgress) fault("a communicator is destroyed in the middle of a call");
  communicator->end();
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  communicator->end();
  return ncclSuccess;
}

const char* ncclGetLastError(ncclComm_t communicator) {
  return communicator != nullptr ? communicator->last_error : "";
}

const char* ncclGetErrorString(ncclResult_t status) {
  switch (status) {
    case ncclSuccess:
      return "no error";
    case ncclUnhandledCudaError:
      return "unhandled cuda error";
    case ncclSystemError:
      return "unhandled system error";
    case ncclInvalidUsage:
      return "invalid usage";
    case ncclRemoteError:
      return "remote process exited or there was a network error";
    default:
      return "invalid argument";
  }
}
