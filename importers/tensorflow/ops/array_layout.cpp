#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules array_layout_rules() { return {}; }

}  // namespace brz::tf
