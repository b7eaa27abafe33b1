#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules convolution_rules() { return {}; }

}  // namespace brz::tf
