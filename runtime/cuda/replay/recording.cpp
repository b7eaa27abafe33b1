#include "runtime/cuda/replay/recording.h"

#include <algorithm>

#include "interpreter/walker.h"

namespace brz::cuda {
namespace {

using Source = Recording::Buffer::Source;

/// A launched graph cannot be cancelled, so it must not be too long.
constexpr size_t kMostLaunches = 8192;
constexpr int64_t kMostConstantBytes = int64_t{64} << 20;

struct CannotRecord : std::exception {};

class Recorder final : public Dispatcher {
 public:
  Recorder(Dispatcher& run, int gpu) : Dispatcher(run.kernels(), run), gpu_(gpu) {}

  /// The walker calls this before it keeps a value for later runs, and a stand-in must not be kept.
  void complete() override { throw CannotRecord(); }

  Tensor add_buffer(Source source, const Tensor& shaped, int input = -1) {
    recording.buffers.push_back({source, shaped.bytes(), input});
    return make_stand_in(gpu_, static_cast<int>(recording.buffers.size()) - 1, shaped.dtype(),
                         shaped.dims());
  }

  Recording recording;

 private:
  Tensor allocate(int /*gpu*/, const Tensor& shaped, bool /*grows*/) override {
    return add_buffer(Source::computed, shaped);
  }

  /// A computed buffer gets the size that it has in the end, so it never has to move.
  bool try_to_extend(const Tensor& tensor, int64_t bytes) override {
    const int number = buffer_at(address_of(tensor));
    if (number < 0) return false;
    Recording::Buffer& buffer = recording.buffers[number];
    if (buffer.source == Source::computed) buffer.bytes = std::max(buffer.bytes, bytes);
    return buffer.source == Source::computed ||
           (buffer.source == Source::uploaded && bytes <= buffer.bytes);
  }

  Tensor copy(const Tensor& from, int gpu) override {
    constant_bytes_ += packed_size(from.bytes());
    if (gpu_of(from) != kHost || gpu != gpu_ || constant_bytes_ > kMostConstantBytes)
      throw CannotRecord();
    Tensor stand_in = add_buffer(Source::constant, from);
    recording.buffers.back().contents = from.clone();
    return stand_in;
  }

  DevicePointer counters(int gpu) override {
    if (counters_ == 0)
      counters_ = address_of(copy(Tensor::from_ints(DType::i32, {kDeviceCounters}, {0}), gpu));
    return counters_;
  }

  void launch(int /*gpu*/, const Launch& launch, std::span<int64_t> arguments,
              size_t addresses) override {
    const size_t first = recording.arguments.size();
    const auto position = static_cast<int>(recording.commands.size());
    if (recording.commands.size() == kMostLaunches) throw CannotRecord();
    recording.commands.push_back({launch, first, arguments.size()});
    recording.arguments.insert(recording.arguments.end(), arguments.begin(), arguments.end());
    for (size_t i = 0; i < addresses; ++i) {
      const int number = buffer_at(arguments[i]);
      if (number < 0) continue;
      recording.relocations.push_back({first + i, number});
      Recording::Buffer& buffer = recording.buffers[number];
      if (buffer.first_use < 0) buffer.first_use = position;
      buffer.last_use = position;
    }
  }

  int gpu_;
  DevicePointer counters_ = 0;
  int64_t constant_bytes_ = 0;
};

}  // namespace

bool is_read_by_gpu_only(const Section& section, size_t position, const Tensor& input) {
  if (input.count() == 0 || is_immediate(input)) return false;
  return position < section.uploads.size() || gpu_of(input) != kHost;
}

std::optional<Recording> record(const Section& section, std::span<const Tensor> inputs,
                                const Bindings& sizes, interpreter::PlannedRegion& region,
                                Dispatcher& run) {
  Recorder recorder(run, section.gpu);
  Bindings own_sizes = sizes;
  interpreter::Walker walker(region, own_sizes, recorder);
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Tensor& input = inputs[i];
    const Source source = gpu_of(input) == kHost ? Source::uploaded : Source::given;
    walker.write(section.inputs[i], is_read_by_gpu_only(section, i, input)
                                        ? recorder.add_buffer(source, input, i)
                                        : input);
  }
  try {
    walker.run_steps(section.work);
  } catch (const CannotRecord&) {
    return std::nullopt;
  }
  Recording& recording = recorder.recording;
  for (const Section::Output& output : section.outputs) {
    const Tensor& tensor = walker.read(output.place);
    if (tensor.dtype() == DType::string) return std::nullopt;
    // An output on the host is cloned, since it may lie in the caller's memory.
    recording.outputs.push_back(gpu_of(tensor) == kHost ? tensor.clone() : tensor);
  }
  for (const std::string& symbol : section.defined_symbols)
    recording.defined_sizes.push_back(own_sizes.find(symbol).value_or(0));
  return std::move(recording);
}

}  // namespace brz::cuda
