#include "braze/error.h"
#include "cli/files/npy.h"
#include "cli/files/npz.h"
#include "tests/fuzz/harness.h"

using namespace brz;
using namespace brz::fuzz;

namespace {

std::string file_of(const braze::Tensor& tensor) {
  const auto [header, elements] = format_npy(tensor);
  return header + std::string(static_cast<const char*>(elements.data()), elements.byte_count());
}

void check_written_again(const braze::Tensor& tensor) {
  // Its 'f1' is written as opaque bytes, which are not read.
  if (tensor.dtype() == braze::DType::f8e5m2) return;
  const std::string file = file_of(tensor);
  try {
    if (file_of(parse_npy(file, "the copy")) != file) report_finding("the array changes");
  } catch (const braze::Error& error) {
    if (error.kind() != braze::ErrorKind::memory_limit) report_finding(error.what());
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  allow_refusal([contents = as_text(data, size)] {
    if (!looks_like_npz(contents)) return check_written_again(parse_npy(contents, "the input"));
    for (const NamedTensor& each : parse_npz(contents, "the input"))
      check_written_again(each.value);
  });
  return 0;
}
