#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules slicing_rules() { return {}; }

}  // namespace brz::tf
