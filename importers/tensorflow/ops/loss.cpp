#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules loss_rules() { return {}; }

}  // namespace brz::tf
