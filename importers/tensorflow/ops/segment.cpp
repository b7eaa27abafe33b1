#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules segment_rules() { return {}; }

}  // namespace brz::tf
