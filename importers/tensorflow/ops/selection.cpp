#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules selection_rules() { return {}; }

}  // namespace brz::tf
