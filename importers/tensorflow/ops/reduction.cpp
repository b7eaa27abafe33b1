#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules reduction_rules() { return {}; }

}  // namespace brz::tf
